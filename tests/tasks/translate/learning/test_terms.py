"""Terms, from corrections of the drafts of a translator that goes word for word."""

from toushi.tasks.translate.learning.terms import TermFinder
from toushi.tasks.translate.pipeline.lexicon import Entry, Lexicon
from toushi.tasks.translate.pipeline.normalise import Casing

WORDS = {"open": "打开", "close": "关闭", "file": "文件", "folder": "文件夹", "big": "大"}
USES = {"open": 3000, "close": 3000, "file": 3000, "folder": 10, "big": 3000}


def draft(sources):
    return ["".join(WORDS.get(word, "") for word in text.lower().split()) for text in sources]


def find_terms(*corrections):
    entries = {word: Entry(WORDS[word], uses) for word, uses in USES.items()}
    entries |= {"the": Entry("", 9000), "folder": Entry("夹", 10)}  # as an aligner often has it
    finder = TermFinder(Lexicon(entries), Casing([], []), {"的"}, draft)
    finder.add(corrections)
    return finder.terms


def test_one_correction_gives_a_new_word_or_phrase_its_translation():
    assert find_terms(("Open the kubelet", "打开节点代理")) == {"kubelet": "节点代理"}
    assert find_terms(("Close the work pack", "关闭工作包")) == {"work pack": "工作包"}


def test_a_translation_that_shares_a_character_with_the_old_one_is_whole():
    assert find_terms(("Open the folder", "打开资料夹")) == {"folder": "资料夹"}


def test_a_common_word_needs_two_corrections_that_agree():
    first = ("Open the file", "打开文档")
    assert find_terms(first) == {}
    assert find_terms(first, ("Close the file", "关闭档案")) == {}
    assert find_terms(first, ("Close the big file", "关闭大文档")) == {"file": "文档"}


def test_two_new_words_are_told_apart_by_a_second_correction():
    first = ("Open the kubelet file pod", "打开节点代理文件容器")
    assert find_terms(first) == {}
    assert find_terms(first, ("Close the pod", "关闭容器")) == {"pod": "容器"}


def test_a_later_correction_replaces_or_withdraws_a_term():
    first = ("Open the folder", "打开目录")
    assert find_terms(first, ("Open the folder", "打开资料夹")) == {"folder": "资料夹"}
    assert find_terms(first, ("Open the folder", "打开文件夹")) == {}
    assert find_terms(first, ("Close the folder", "关闭文件夹")) == {}


def test_a_known_word_in_a_compound_is_no_term():
    assert find_terms(("Open the big-folder", "打开大目录")) == {}


def test_a_name_that_is_copied_is_no_term():
    assert find_terms(("Open Kubelet", "打开 Kubelet")) == {}


def test_another_ending_is_no_other_translation():
    lexicon = Lexicon({"猫": Entry("cats", 9), "有": Entry("have", 9000)})
    finder = TermFinder(lexicon, Casing([], []), set(), lambda texts: ["have a cat"] * len(texts))
    finder.add([("有猫", "have a catkin")])
    assert finder.terms == {}
    finder.add([("有猫", "have a kitten")])
    assert finder.terms == {"猫": "kitten"}


def test_a_known_word_keeps_its_translation_where_the_whole_draft_was_wrong():
    assert find_terms(("Open the folder", "打开目录"), ("Close the folder", "关闭目录")) != {}
    rewritten = ("Open the folder", "请先行打开目录"), ("Close the folder", "随后再关闭目录")
    assert find_terms(*rewritten) == {}
