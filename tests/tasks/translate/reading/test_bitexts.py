import polib
import pytest
from samples import TINY, grammar_pairs, write_pairs

import toushi
from toushi.tasks.translate.reading.pairs import PairFiles
from toushi.training.splits import read_training_data


def tmx(*read_units, header='srclang="en-US"'):
    variant = '<tuv xml:lang="{}"><seg>{}</seg></tuv>'.format
    body = "".join(
        f"<tu>{''.join(variant(*x) for x in unit.items())}</tu>\n" for unit in read_units
    )
    return f'<!DOCTYPE tmx SYSTEM "tmx14.dtd"><tmx><header {header}/><body>\n{body}</body></tmx>'


def po(language, body):
    header = f"Language: {language}\\nContent-Type: text/plain; charset=GB18030\\n"
    return f'msgid ""\nmsgstr "{header}"\n\n{body}'.encode("gb18030")


@pytest.fixture
def read(tmp_path):
    def pairs_of(files, columns=None):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        paths = dict.fromkeys(tmp_path / name.partition("/")[0] for name in files)
        return [pair[:2] for pair in PairFiles([*paths], columns)]

    return pairs_of


def test_tmx_in_its_own_encoding_with_its_tags_and_breaks(read):
    tagged = 'a <bpt i="1">&lt;b></bpt><hi>big</hi><ept i="1">&lt;/b></ept>\ncat<ph x="2"/>'
    content = tmx({"ZH-cn": "大猫", "en-us": tagged}, {"en-US": "only English"}).encode("utf-16")
    assert read({"a.tmx": content}) == [("a <b>big</b>\ncat<x2/>", "大猫")]
    assert (
        read({"a.tmx": content}, "zh,en")[0][0] == read({"a.tmx": content}, "2,1")[0][0] == "大猫"
    )


def test_of_more_than_two_languages_the_user_chooses(read):
    files = {"a.tmx": tmx({"en-US": "color", "en-GB": "colour", "zh-CN": "颜色", "zh-TW": "顏色"})}
    with pytest.raises(toushi.InputError, match="4 languages: en-us, en-gb, zh-cn, zh-tw"):
        read(files)
    with pytest.raises(toushi.InputError, match=r"no reviewed translations from en to fr.*en-gb"):
        read(files, "en,fr")
    assert read(files, "en-GB,zh_TW") == [("colour", "顏色")]


CATALOGUE = """msgid "two\\nlines"\nmsgstr "两\\n行"\n
#, fuzzy\nmsgid "guess"\nmsgstr "猜"\n
msgid "empty"\nmsgstr ""\n
msgid "%d cat"\nmsgid_plural "%d cats"\nmsgstr[0] "%d 只猫"\n
#~ msgid "old"\n#~ msgstr "旧"
"""


def test_po_and_mo_give_the_reviewed_entries(read, capsys):
    expected = {("two\nlines", "两\n行"), ("%d cats", "%d 只猫"), ("%d cat", "%d 只猫")}
    assert set(read({"a.po": po("zh_CN", CATALOGUE)})) == expected
    assert "3 pairs, en to zh-cn; left out 1 unreviewed, 1 untranslated" in capsys.readouterr().err
    compiled = polib.pofile(po("zh_CN", CATALOGUE).decode("gb18030")).to_binary()
    assert set(read({"a.mo": compiled})) == expected


def test_xliff_of_both_versions_in_a_folder(read):
    first = """<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2">
    <file source-language="en" target-language="zh"><body>
    <trans-unit><source>a <g id="1">cat</g></source><target><mrk>猫</mrk><x id="2"/></target>
      <alt-trans><target>狗</target></alt-trans></trans-unit>
    <trans-unit><source>b</source><target state="needs-l10n">乙</target></trans-unit>
    <trans-unit translate="no"><source>c</source><target>c</target></trans-unit>
    </body></file></xliff>"""
    second = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="zh">
    <file><unit><segment><source>d</source><target>丁</target></segment>
    <segment state="initial"><source>e</source><target>戊</target></segment>
    </unit></file></xliff>"""
    files = {"all/a.xlf": first, "all/b.XLIFF": second, "all/README": "x"}
    assert read(files) == [("a <g1>cat</g1>", "猫<x2/>"), ("d", "丁")]
    files["all/de.po"] = po("de", 'msgid "f"\nmsgstr "g"')
    assert read(files, "en,de") == [("f", "g")]


def xliff(units):
    namespaces = 'xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0" xmlns:mq="MQXliff"'
    file = f'<file source-language="en" target-language="zh"><body>{units}</body></file>'
    return f"<xliff {namespaces}>{file}</xliff>"


def marks(*texts):
    return " ".join(f'<mrk mtype="seg" mid="{n}">{text}</mrk>' for n, text in enumerate(texts))


def test_each_marked_segment_is_a_pair_unless_it_is_empty_or_a_stateless_copy(read, capsys):
    source = marks("One.", '<g id="1">Two.</g>', "Three.", "Four.")
    target = marks("一。", '<g id="1"/>', "Three.", "四。")
    units = f"""
    <trans-unit><source/><seg-source>{source}</seg-source><target>{target}</target></trans-unit>
    <trans-unit><source/><seg-source>{marks("A.", "B.")}</seg-source>
    <target>甲乙</target></trans-unit>
    <trans-unit><source>OK</source><target state="final">OK</target></trans-unit>"""
    expected = [("One.", "一。"), ("Four.", "四。"), ("A. B.", "甲乙"), ("OK", "OK")]
    assert read({"a.xlf": xliff(units)}) == expected
    assert "left out 1 untranslated, 1 unreviewed" in capsys.readouterr().err


def test_codes_with_the_same_markup_are_told_apart(read):
    bold = '<bpt id="{0}">&lt;b></bpt>{1}<ept id="{0}">&lt;/b></ept>'.format
    name = '<mrk mtype="protected">Acme</mrk>'
    unit = "<trans-unit><source>{}</source><target>{}</target></trans-unit>".format
    units = unit(bold(1, "a") + bold(2, "b"), bold(2, "乙") + bold(1, "甲"))
    units += unit(bold(1, "c") + name, bold(1, "丙") + name)
    assert read({"a.xlf": xliff(units)}) == [
        ("<g1>a</g1><g2>b</g2>", "<g2>乙</g2><g1>甲</g1>"),
        ("<b>c</b><x/>", "<b>丙</b><x/>"),
    ]


def test_only_confirmed_segments_of_trados_and_memoq_are_pairs(read):
    statuses = ["Draft", "RejectedTranslation", "RejectedSignOff", "", "Translated"]
    records = "".join(f'<sdl:seg id="{n}" conf="{x}"/>' for n, x in enumerate(statuses))
    edited = '<mrk mtype="x-sdl-deleted">己</mrk><mrk mtype="x-sdl-added">戊</mrk>'
    trados = f"""<trans-unit><source/><seg-source>{marks(*"abcde")}</seg-source>
    <target>{marks(*"甲乙丙丁", edited)}</target>
    <sdl:seg-defs>{records}</sdl:seg-defs></trans-unit>"""
    bold = '<bpt id="1" rid="1">{{}}</bpt>{}<ept id="2" rid="1">{{}}</ept>'.format
    memoq = "".join(
        f'<trans-unit mq:status="{status}"><source>{bold("f")}</source>'
        f"<target>{bold('己')}</target></trans-unit>"
        for status in ("PreTranslated", "PartiallyEdited", "Rejected", "ManuallyConfirmed")
    )
    files = {"all/a.sdlxliff": xliff(trados), "all/b.mqxliff": xliff(memoq)}
    assert read(files) == [("e", "戊"), ("<g1>f</g1>", "<g1>己</g1>")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tmx", tmx({"en": "a & b", "zh": "甲"}), "a.tmx, line 2: not valid XML"),
        ("a.tmx", tmx({"en": "&nbsp;", "zh": "甲"}), "a.tmx, line 2: toushi expands no entity"),
        (
            "a.tmx",
            '<!DOCTYPE tmx [<!ENTITY a "aa">]><tmx><tu>&a;</tu></tmx>',
            "declares the entity",
        ),
        ("a.tmx", "<html/>", "<tmx> is expected"),
        ("a.po", 'msgid "a"\nmsgstr "é"'.encode("latin-1"), "line 2: .*--encoding"),
        (
            "a.po",
            b'msgid ""\nmsgstr "Content-Type: a; charset=UTF-8"\n#\xe9',
            "Correct the charset",
        ),
        ("all/a.txt", "a\tb", "a folder with no .tmx"),
    ],
)
def test_bad_input_is_named(read, name, content, message):
    with pytest.raises(toushi.InputError, match=message):
        read({name: content})


def test_a_run_remembers_its_languages(tmp_path):
    pairs = grammar_pairs()[:30]
    (data := tmp_path / "a.tmx").write_text(
        tmx(*({"en": b, "fr": "x", "zh": a} for a, b in pairs)), "utf-8"
    )
    run = toushi.train("translate", data, out=tmp_path / "run", columns="zh,en", steps=1, **TINY)
    run = toushi.resume(run.path, steps=2)
    assert run.info.languages == ("zh", "en")
    assert run.evaluate(data) == run.evaluate(write_pairs(tmp_path / "a.tsv", pairs))


def save_xliff(path, source, target, pair):
    unit = "<trans-unit><source>{}</source><target>{}</target></trans-unit>".format(*pair)
    file = f'<file source-language="{source}" target-language="{target}">{unit}</file>'
    path.write_text(f"<xliff>{file}</xliff>", "utf-8")
    return path


def test_a_file_of_another_source_language_is_noticed(translator, tmp_path, capsys):
    """This run's data named no language, and Japanese may be all in Chinese characters."""
    notice = "goes from ja into en, but the run's data goes from zh into en"
    for source, count in [("zh-CN", 0), ("ja", 1)]:
        path = save_xliff(tmp_path / f"{source}.xlf", source, "en", ("手紙", "letter"))
        translator.predict("手紙", memory=path)
        assert capsys.readouterr().err.count(notice) == count
        translator.evaluate(path)
        assert capsys.readouterr().err.count(notice) == count


def test_a_test_table_with_its_columns_swapped_is_turned_round(translator, tmp_path, capsys):
    pairs = grammar_pairs()[:10]
    expected = translator.evaluate(write_pairs(tmp_path / "a.tsv", pairs))
    assert "the other way round" not in capsys.readouterr().err
    swapped = write_pairs(tmp_path / "b.tsv", [(en, zh) for zh, en in pairs])
    assert translator.evaluate(swapped)["metrics"] == expected["metrics"]
    assert "the other way round" in capsys.readouterr().err
    assert translator.evaluate(swapped, columns="1,2")["metrics"]["bleu"] < 1


def test_files_of_different_languages_are_noticed_in_training_and_learning(tmp_path, capsys):
    table = write_pairs(tmp_path / "a.tsv", [("en", "fr"), *[("a cat", "un chat")] * 3])
    german = save_xliff(tmp_path / "a.xlf", "de", "fr", ("ein Hund", "un chien"))
    PairFiles([german, table])
    assert "a.tsv goes from en into fr, but" in capsys.readouterr().err
    run = toushi.train("translate", table, out=tmp_path / "run", steps=1, **TINY)
    with pytest.raises(toushi.InputError, match="is for another language pair"):
        run.learn(german, out=tmp_path / "next")


def test_a_group_is_held_out_whole(tmp_path, cli):
    rows = [
        (f"doc {number // 10}\t{zh}", en) for number, (zh, en) in enumerate(grammar_pairs()[:100])
    ]
    data = write_pairs(tmp_path / "a.tsv", [("page\tfrom", "to"), *rows])
    run = toushi.train("translate", data, out=tmp_path / "run", group="page", steps=1, **TINY)
    train, _ = read_training_data(run._task, [data], has_valid_files=False)
    trained = {pair.source for pair in train}
    documents = [
        {zh in trained for zh, _ in grammar_pairs()[n : n + 10]} for n in range(0, 100, 10)
    ]
    assert {False} in documents
    assert {True, False} not in documents
    assert (
        "Unknown column 'pgae'"
        in cli("train", "translate", data, "--group", "pgae", "--out", tmp_path / "b").err
    )
