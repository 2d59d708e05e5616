import pytest
from mock_documents import opened

from toushi.documents.accounting import render_and_account, report_account
from toushi.documents.places import describe_place
from toushi.messages import in_language


@pytest.mark.parametrize(
    ("place", "chinese"),
    [
        ("line 12 (2)", "第 12 行（2）"),
        ("cue at 00:00:01,000", "00:00:01,000 处的字幕"),
        ("unit menu.open, segment 4 a", "翻译单元 menu.open，句段 4 a"),
        ("header1, paragraph 3, text box", "页眉 1，第 3 段，文本框"),
        ("footnotes, before paragraph 2, description", "脚注，第 2 段之前，替代文字"),
        ("SmartArt 1, label", "SmartArt 1，标签"),
        ("unit a, tip5", "翻译单元 a，tip5"),
    ],
)
def test_a_place_has_its_chinese_and_keeps_its_english(place, chinese):
    described = describe_place(place)
    assert (described, in_language(described, "zh")) == (place, chinese)


def test_what_is_left_untranslated_is_placed_in_chinese(folder, capsys, monkeypatch):
    monkeypatch.setenv("TOUSHI_LANG", "zh")
    document = opened(folder, "a.md", "A cat.\n\n    some code\n")
    report_account(render_and_account(document, ["猫。"]))
    assert "有 1 处没有翻译（代码）：第 3 行。" in capsys.readouterr().err
