import re

from samples import TINY

import toushi


def assert_no_english_prose(texts):
    assert texts
    assert not re.search(r"[a-z]+ [a-z]+ [a-z]+", " ".join(texts))


def test_the_inspector_has_its_notices_in_chinese(translator, tmp_path, open_page):
    translator.inspect("This is not Chinese.", tmp_path / "page.html", lang="zh")
    notices = open_page(tmp_path / "page.html").locator(".notice:visible").all_inner_texts()
    assert_no_english_prose(notices)


def test_the_report_has_the_doctors_findings_in_chinese(pairs_file, tmp_path, open_page):
    toushi.train(
        "translate", pairs_file, out=tmp_path / "run", steps=25, lr=1e-9, lang="zh", **TINY
    )
    notices = open_page(tmp_path / "run/report.html").locator(".notice:visible").all_inner_texts()
    assert any("not-learning" in notice for notice in notices)
    assert_no_english_prose(notices)


def test_the_report_has_its_samples_in_chinese(tmp_path):
    data = tmp_path / "sales.csv"
    data.write_text("sales\n" + "".join(f"{row % 7 + row / 50}\n" for row in range(200)))
    toushi.train("forecast", data, out=tmp_path / "run", horizon=3, steps=2, lang="zh")
    report = (tmp_path / "run/report.html").read_text("utf-8")
    assert "正确答案" in report
    assert "wanted" not in report
