"""The files of the server's page, without a browser."""

import re

from toushi.server.wording import PAGE_FOLDER, read_page_words

SCRIPTS = {
    path.relative_to(PAGE_FOLDER).as_posix(): path.read_text("utf-8")
    for path in PAGE_FOLDER.rglob("*.js")
}
LOOKED_UP_BY_NAME = ("task.", "origin.", "option.", "problem.status_", "visitor.")


def test_the_scripts_use_all_of_their_words_and_no_others():
    used = {key for script in SCRIPTS.values() for key in re.findall(r'say\("(\w+\.\w+)"', script)}
    assert used - {"section.key"} == {
        key for key in read_page_words() if not key.startswith(LOOKED_UP_BY_NAME)
    }


def test_no_script_reads_text_as_markup():
    unsafe = re.compile(r"innerHTML|outerHTML|insertAdjacentHTML|srcdoc|document\.write")
    assert [name for name, script in SCRIPTS.items() if unsafe.search(script)] == []


def test_only_the_pages_files_are_served_and_under_a_strict_policy(translator, serve):
    client = serve(translator)
    policy = client.get("/").headers["content-security-policy"]
    assert policy.startswith("default-src 'none'")
    assert not re.search(r"unsafe|http|\*", policy)
    assert client.get("/page/frame.html").headers["content-security-policy"].startswith("sandbox")
    for name, script in SCRIPTS.items():
        answer = client.get(f"/page/{name}")
        assert answer.text == script
        assert answer.headers["content-type"] == "text/javascript; charset=utf-8"
    for name in ("words.toml", "%2e%2e/home.py"):
        assert client.get(f"/page/{name}").status_code == 404


def test_a_first_visit_is_told_the_languages_or_the_columns(translator, run_of):
    forecaster = run_of("forecast")[0]
    assert "into English." in translator.describe_input()
    assert "译文是英语" in translator.describe_input("zh")
    assert (
        "time, load, heat. It reads the last 48 rows, one every hour" in forecaster.describe_input()
    )
    assert "最后 48 行（每小时一行），再往后预测 12 行" in forecaster.describe_input("zh")


def test_the_page_gets_a_refusal_in_every_language_and_without_flags(translator, run_of, serve):
    def refuse(client, **sent):
        for_program = client.post("/predict", **sent).json()["detail"]
        for_page = client.post("/predict", headers={"Toushi-Page": "1"}, **sent).json()["detail"]
        assert "--" in for_program
        assert "--" not in str(for_page)
        return for_page

    found = refuse(serve(translator), json={"inputs": ["猫"], "beam": 0})
    assert found["en"].startswith("“Beam width” must be from 1")
    assert found["zh"].startswith("“束宽”必须是")
    found = refuse(serve(run_of("forecast")[0]), files={"files": ("a.csv", "时间".encode("gbk"))})
    assert "Choose the file's encoding" in found["en"]
    assert "请选择文件的编码" in found["zh"]
