"""Each check, on a source and a translation."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toushi.data.readers.sides import Side
from toushi.tasks.translate.inference.checks import find_faults
from toushi.tasks.translate.inference.checks.faults import Expectations
from toushi.tasks.translate.inference.glossary import Glossary

LATIN, CHINESE, CYRILLIC = (Side(scripts=frozenset([x])) for x in ("LATIN", "CJK", "CYRILLIC"))
EN_ZH = Expectations(LATIN, CHINESE)
ZH_EN = Expectations(CHINESE, LATIN)
EN_DE = Expectations(LATIN, LATIN)
RU_EN = Expectations(CYRILLIC, LATIN)


def describe(source, output, expected):
    return "; ".join(dict.fromkeys(x.message for x in find_faults(source, output, expected)))


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("Cannot read '%s' (line %d): %m", "无法读取第 %2$d 行的“%1$s”（%m）", EN_ZH),
        ("Move {} to {}", "Nach {1} kommt {0}", EN_DE),
        ("It is 100% sure", "Es ist zu 100 % sicher", EN_DE),
        ("Delete the file(s) [y/n]", "删除文件【y/n】", EN_ZH),
        ("file_name", "文件名", EN_ZH),
        ("_Open", "打开(_O)", EN_ZH),
        ("Use <file> as input", "使用 <文件> 作为输入", EN_ZH),
        ("Garbage collection", "Speicherbereinigung (GC)", EN_DE),
        ("Press Ctrl+S", "Drücken Sie Strg+S", EN_DE),
        ("Tom & Mary, this and/or that", "汤姆和玛丽，这个或那个", EN_ZH),
        ("我读过《红楼梦》。", "I have read Dream of the Red Chamber.", ZH_EN),
        ("他说：“这是男孩们的。”", "\"It's the boys' own,\" he said.", ZH_EN),
        ('He said "no".', "Er sagte „nein“.", EN_DE),
        ("a) The first (see below", "a) Das erste (siehe unten", EN_DE),
        (r"Failed.\nTry again", r"Fehler.\nNoch einmal", EN_DE),
        ("Run git status now", "现在运行 git status", EN_ZH),
        ("Visit The Museum Of Modern Art", "Besuche The Museum Of Modern Art", EN_DE),
        ("快跑，快跑，快跑！", "Run fast, run fast, run fast!", ZH_EN),
        (
            "他是我朋友的父亲的老师。",
            "He is the teacher of the father of the friend of mine.",
            ZH_EN,
        ),
        ("哈哈哈哈！", "Hahahahaha!", ZH_EN),
        ("嗨。", "Hello there.", ZH_EN),
        ("a \ufffd", "一只\ufffd", EN_ZH),
    ],
)
def test_a_right_translation_passes(source, output, expected):
    assert describe(source, output, expected) == ""


@pytest.mark.parametrize(
    ("source", "output", "expected", "named"),
    [
        ("a cat", "一只\ufffd", EN_ZH, "could not write a character"),
        ("Load { $name } from { $host }", "{ $host 中加载 { $name }", EN_ZH, "copy: { $host }"),
        ("Move %s to %s", "Verschiebe %s", EN_DE, "copy: %s"),
        ("{0} of {1}", "{0} von {0}", EN_DE, "copy: {1}"),
        ("Move it", "Verschiebe %s", EN_DE, "one %s too many"),
        ("Set max_size", "Setze max_größe", EN_DE, "copy: max_size"),
        ("Use --dry-run", "Nutze --dry-lauf", EN_DE, "copy: --dry-run"),
        ("See https://a.org/help.", "Siehe https://a.org/hilfe.", EN_DE, "https://a.org/help"),
        ("A <b>cat</b>", "Eine <b>Katze</i>", EN_DE, "copy: </b>"),
        ("Do **not** delete it", "* 不要删除它", EN_ZH, "lost these marks: *"),
        ("Do __not__ go", "不要去", EN_ZH, "lost these marks: _"),
        ("A country (in English)", "国家（英文", EN_ZH, "lost these marks: )"),
        ("Good 😀", "Gut", EN_DE, "lost these marks: 😀"),
        ("A country", "Ein [Land]", EN_DE, "added these marks: [ ]"),
        ("A country", "Ein (Land", EN_DE, "added these marks: ("),
        ("A (big) cat", "Eine )große( Katze", EN_DE, "wrong order"),
        ('Say "yes"', "说“是", EN_ZH, "no partner"),
        ("Open '%s' now", "现在打开 '%s", EN_ZH, "no partner"),
        ("我有一只猫。", "I have a 猫.", ZH_EN, "'猫' is left untranslated"),
        ("У меня кошка.", "I have a кошка.", RU_EN, "'кошка' is left untranslated"),
        ("Please close the door", "请 close the door", EN_ZH, "'close the door' is left"),
        ("We go to the old town", "Wir go to the old Stadt", EN_DE, "'go to the old' is left"),
        (
            "汤姆在医院等。",
            "Tom waits in the hospital in the hospital.",
            ZH_EN,
            "'in the hospital'",
        ),
        ("他爱猫。", "He looooves cats.", ZH_EN, "repeats 'oooo'"),
        ("Write the archive", "写入归档文件的归档文件", EN_ZH, "repeats '归档文件'"),
        ("他们明天会在学校吃面条。", "They.", ZH_EN, "'他们明天会在学校吃面条。' is far too short"),
        ("Yes.", "Ja, und morgen gehen wir alle zusammen ins Kino.", EN_DE, "far too long"),
    ],
)
def test_a_fault_names_the_thing(source, output, expected, named):
    assert named in describe(source, output, expected)


def test_a_term_must_be_used_and_no_other_check_objects_to_it():
    glossary = Glossary([("双十一", "Singles' Day [sale]"), ("福", "福")])
    expected = replace(ZH_EN, terms=glossary)
    assert describe("双十一有福。", "Singles' Day [sale] has 福.", expected) == ""
    (fault,) = find_faults("今天是双十一。", "Today is a holiday.", expected)
    assert "lacks 'Singles' Day [sale]'" in fault.message
    assert fault.repair == (3, 6, "Singles' Day [sale]", "term")


PIECES = [*"()[]{}<>*_'\"“”%$&\\-/ 猫İ😀\ufffc", "%s", "{a}", "a_b", "the cat ", "--x", "37"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@given(TEXTS, TEXTS)
def test_a_repair_lies_in_the_source_and_a_copy_loses_nothing(source, output):
    for fault in find_faults(source, output, EN_ZH):
        assert fault.repair is None or 0 <= fault.repair.start < fault.repair.end <= len(source)
    assert {x.message.code for x in find_faults(source, source, EN_DE)} <= {"left-untranslated"}
