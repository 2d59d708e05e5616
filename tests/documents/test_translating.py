import shutil
from pathlib import Path

import pytest

import toushi
from toushi.data.readers.sides import Side
from toushi.documents.translating import translate_document
from toushi.models.outputs import Prediction

SOURCE = "# 我有一只猫。\n\n我爱吃苹果。我有一只`狗`。\n\n```\n我有一只猫。\n```\n"


@pytest.fixture
def manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.md").write_text(SOURCE, "utf-8")
    Path("terms.csv").write_text("术语,译文\n苹果,Fuji\n", "utf-8")


def test_one_command_translates_a_document_and_says_what_to_review(cli, translator, manual):
    result = cli(
        "translate", translator.path, "a.md", "--output", "b.md", "--glossary", "terms.csv"
    )
    heading, _, paragraph, rest = Path("b.md").read_text("utf-8").split("\n", 3)
    assert (heading, rest) == ("# I have a cat.", "\n```\n我有一只猫。\n```\n")
    assert paragraph.count("Fuji") == paragraph.count("`狗`") == 1
    assert "Wrote b.md: 2 segments translated" in result.err
    assert result.err.index("line 3: 我爱") < result.err.index("line 1: 我有")


def test_the_summary_lists_what_is_not_translated(translator, manual, capsys):
    units = '<trans-unit id="a" translate="no"><source>我有一只猫。</source></trans-unit>'
    Path("a.xlf").write_text(f"<xliff><file>{units}</file></xliff>", "utf-8")
    (left,) = translator.translate("a.xlf", "b.xlf")["left_in_source"]
    reason = "marked as not to be translated"
    assert left == {"place": "unit a", "text": "我有一只猫。", "reason": reason}
    assert f"Not translated in 1 place ({reason}): unit a." in capsys.readouterr().err


def test_a_run_without_slots_loses_no_markup_either(manual):
    run = shutil.copytree(Path(__file__).parents[1] / "released/format-1/translate", "run")
    Path("a.md").write_text("我有**猫**，[狗](a.html)。", "utf-8")
    assert toushi.load(run).translate("a.md", "b.md")["segments"] == 1
    output = Path("b.md").read_text("utf-8")
    assert (output.count("**"), output.count("](a.html)"), output.count("猫")) == (2, 1, 0)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--output", "a.md"], "also an input"),
        (["--output", "terms.csv", "--glossary", "terms.csv"], "also an input"),
        (["--output", "b.html"], "End the name with .md"),
        (["--output", "b.pdf"], "End the name with .md"),
        (["--output", "b.md", "--memory", "none.tmx"], "none.tmx: no such file"),
    ],
)
def test_a_refusal_writes_nothing(cli, translator, manual, flags, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = cli("translate", translator.path, "a.md", *flags)
    assert (result.code, message in result.err) == (2, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_only_a_translator_can(cli, run_of, manual):
    assert (
        "a 'translate' run can"
        in cli("translate", run_of("lm")[0].path, "a.md", "--output", "b.md").err
    )


def test_a_run_that_names_no_language_still_knows_its_script(translator, manual):
    Path("a.po").write_text('msgid ""\nmsgstr "Language: ru\\n"\n\nmsgid "a"\nmsgstr ""\n')
    with pytest.raises(toushi.InputError, match=r"is for 'ru'.*another script"):
        translator.translate("a.po", "b.po")


def test_a_catalogue_for_another_language_is_refused(translator, manual):
    run = toushi.load(translator.path)
    run.info = run.info._replace(languages=("zh", "en"))
    Path("a.po").write_text('msgid ""\nmsgstr "Language: de\\n"\n\nmsgid "a"\nmsgstr ""\n')
    with pytest.raises(toushi.InputError, match="is for 'de', and this run writes 'en'"):
        run.translate("a.po", "b.po")


def test_a_page_declares_chinese_if_only_the_run_s_characters_tell_it(tmp_path):
    source, output = tmp_path / "a.html", tmp_path / "b.html"
    source.write_text("<p lang=en>cat")
    target = Side(chinese="zh-hans")
    translate_document(source, output, lambda _: [Prediction("猫", "猫")], target, [])
    assert output.read_text("utf-8") == "<p lang=zh-hans>猫"
