"""What a translator takes from a memory."""

import pytest
from samples import write_pairs

from toushi.data.contexts import Context, TextInContext
from toushi.messages import code_of
from toushi.tasks.translate.inference.memory.store import Memory

CATALOGUE = """msgid ""
msgstr "Language: en\\nX-Source-Language: zh\\n"

msgctxt "door"
msgid "打开"
msgstr "Unlock"

msgctxt "menu"
msgid "打开"
msgstr "Open"
"""


def test_the_same_context_wins_and_otherwise_the_conflict_is_a_notice(translator, tmp_path):
    (tmp_path / "memory.po").write_text(CATALOGUE, "utf-8")
    texts = [TextInContext("打开", Context(label)) for label in ("door", "menu", "shop", "")]
    door, menu, *others = translator.predictor(memory=tmp_path / "memory.po")(texts)
    assert (door.output, door.match["target"], door.notices) == ("Unlock", "Unlock", [])
    assert (menu.output, menu.confidence) == ("Open", 1)
    for other in others:
        assert (other.output, other.confidence) == ("Open", 0.5)
        assert other.notices == ["the memory has other translations for other contexts: Unlock"]


def test_each_prediction_tells_its_origin(translator, tmp_path):
    memory = write_pairs(tmp_path / "memory.tsv", [("我有3只猫。", "I keep 3 moggies.")])
    terms = write_pairs(tmp_path / "terms.tsv", [("狗", "hound")])
    texts = ["我有3只猫。", "我有3只猫！", "我有1只猫。", "我有3只猫。我爱吃苹果。", "狗", "12"]
    found = translator.predictor(memory=memory, glossary=terms)(texts)
    origins = ["memory", "repaired", "repaired", "model", "glossary", "copied"]
    assert [one.origin for one in found] == origins
    assert (found[1].output, found[1].confidence) == ("I keep 3 moggies!", 0.95)
    assert (found[2].confidence, [*map(code_of, found[2].notices)]) == (0.5, ["repair-doubted"])


def test_a_target_has_a_line_break_only_if_its_input_has_one(translator, tmp_path):
    (tmp_path / "memory.csv").write_text('猫。,"A\r\nmoggy."\n"猫\n狗","Cat\ndog"\n', "utf-8")
    outputs = translator.predict(["猫。", "猫。猫。\n", "猫\n狗"], memory=tmp_path / "memory.csv")
    assert outputs == ["A moggy.", "A moggy. A moggy.\n", "Cat\ndog"]


@pytest.mark.parametrize("count", [3, 300])
def test_an_entry_that_is_added_later_counts_at_once(count):
    memory = Memory([("Open the file.", "old")])
    assert memory.find_nearest("Open the door").target == "old"
    assert memory.find_alike("open the door") == []
    for number in range(count):
        memory.add(f"word{number}", "other")
    memory.add("Open the file.", "new")
    memory.add("Open the door.", "door")
    assert memory.find_translations("Open the file.") == ["new"]
    assert memory.find_nearest("Open the door now").target == "door"
    assert memory.find_alike("open the door") == ["Open the door."]


def test_a_reviewed_row_counts_at_its_place_and_in_other_documents():
    first, second = Context("", "a", "line 1"), Context("", "a", "line 2")
    memory = Memory([("Open", "general"), ("Open", "one", first), ("Open", "two", second)])
    assert [memory.find_translations("Open", x) for x in (first, second)] == [["one"], ["two"]]
    assert memory.find_translations("Open", Context("", "a", "line 3")) == ["general"]
    assert memory.find_translations("Open", Context("", "b", "line 1")) == ["one", "two"]
    memory.add("Open", "three", first)
    assert memory.find_translations("Open") == ["three", "two"]
