import json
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


def test_a_report_is_written_again_with_its_findings(cli, pairs_file, tmp_path, open_page):
    run = toushi.train("translate", pairs_file, out=tmp_path / "run", steps=25, lr=1e-9, **TINY)
    report = run.path / "report.html"
    english = report.read_bytes()
    assert cli("report", run.path, "--lang", "zh").code == 0
    notices = open_page(report).locator(".notice:visible").all_inner_texts()
    assert any("not-learning" in notice for notice in notices)
    assert_no_english_prose(notices)
    run.report(tmp_path / "page.html", lang="en")
    assert (tmp_path / "page.html").read_bytes() == english != report.read_bytes()


def test_a_report_has_its_samples_in_either_language(tmp_path):
    data = tmp_path / "sales.csv"
    data.write_text("sales\n" + "".join(f"{row % 7 + row / 50}\n" for row in range(200)))
    run = toushi.train("forecast", data, out=tmp_path / "run", horizon=3, steps=2, lang="zh")
    assert "正确答案" in (run.path / "report.html").read_text("utf-8")
    assert "wanted" in json.loads((run.path / "summary.json").read_bytes())["samples"][0][1][0]
    english, chinese = (run.report(lang=lang).html for lang in ("en", "zh"))
    assert ("wanted" in english, "正确答案" in english) == (True, False)
    assert ("wanted" in chinese, "正确答案" in chinese) == (False, True)
