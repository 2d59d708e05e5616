"""Which columns and languages of a glossary or a memory a run takes."""

import pytest
from samples import TINY, grammar_pairs, write_pairs

import toushi
from toushi import InputError
from toushi.data.readers.sides import Side
from toushi.tasks.translate.reading.direction import Direction
from toushi.tasks.translate.reading.glossary_and_memory import read_memory, read_terms

LATIN, HAN = frozenset({"LATIN"}), frozenset({"CJK"})
UNNAMED = Direction(Side(scripts=LATIN), Side(scripts=HAN))  # its data had no header
EN_ZH = Direction(Side("en-us", "en-us", LATIN), Side("zh-cn", "zh-cn", HAN))
EN_DE = Direction(Side("en", "en", LATIN), Side("de", "de", LATIN))


def tmx(**texts):
    variant = '<tuv xml:lang="{}"><seg>{}</seg></tuv>'.format
    unit = "".join(variant(code.replace("_", "-"), text) for code, text in texts.items())
    return f'<tmx><header srclang="*all*"/><body><tu>{unit}</tu></body></tmx>'


@pytest.fixture
def save(tmp_path):
    def write(content, name=None):
        path = tmp_path / (name or ("a.tmx" if content.startswith("<") else "a.csv"))
        path.write_text(content, "utf-8")
        return path

    return write


def memory_of(path, direction, columns=None):
    return [entry[:2] for entry in read_memory([path], direction, columns, 1000)]


@pytest.mark.parametrize("read", [read_terms, memory_of])
@pytest.mark.parametrize("direction", [UNNAMED, EN_ZH])
@pytest.mark.parametrize(
    "table",
    [
        "Source term,Part of speech,Target term\nfile,noun,文件",
        "Source term,Usage,Target term\n文件,Open a file,file",
        "序号,英文术语,中文术语\n1,file,文件",
        "序号,中文名称,英文名称,备注\n1,文件,file,常用",
        "Term (EN),Definition,Chinese (Simplified)\nfile,Some data,文件",
        "English,Russian,Japanese,中文\nfile,файл,ファイル,文件",
        "中文,English,Source,Reference\n文件,file,A book,A page",
        "file,noun,文件",
        "1,文件,file",
        "file,文件,",
    ],
)
def test_the_two_columns_of_terms_are_found(save, read, direction, table):
    assert read(save(table), direction) == [("file", "文件")]


@pytest.mark.parametrize(
    ("content", "direction", "expected"),
    [
        ("de,zh,en\nDatei,文件,file", EN_DE, ("file", "Datei")),
        ("Deutsch,English\nDatei,file", EN_DE, ("file", "Datei")),
        ("德语,简体中文,繁體中文,英语\nDatei,文件,檔案,file", EN_ZH, ("file", "文件")),
        (tmx(de="Datei", zh_TW="檔案", zh_Hans="文件", en_GB="file"), EN_ZH, ("file", "文件")),
        (tmx(de="Datei", en_US="file"), EN_DE, ("file", "Datei")),
        (tmx(ru="файл", zh="文件", en="file"), UNNAMED, ("file", "文件")),
    ],
)
def test_the_runs_languages_pick_among_several(save, content, direction, expected):
    assert memory_of(save(content), direction) == [expected]


@pytest.mark.parametrize("read", [read_terms, memory_of])
@pytest.mark.parametrize("header", ["de,en,zh\n", ""])
def test_the_advice_for_a_table_in_doubt_can_be_followed(save, read, header):
    with pytest.raises(InputError, match='Name those two "source" and "target"') as refusal:
        read(save(f"{header}Datei,file,文件"), UNNAMED)
    assert "--columns" not in str(refusal.value)
    assert read(save("de,source,target\nDatei,file,文件"), UNNAMED) == [("file", "文件")]


def test_a_memory_whose_languages_are_in_doubt_lists_them(save):
    with pytest.raises(InputError, match=r"has en, de, zh\. .* only those two"):
        memory_of(save(tmx(en="file", de="Datei", zh="文件")), UNNAMED)


def test_a_definition_is_not_taken_for_a_term(save):
    with pytest.raises(InputError, match="not clear which two"):
        read_terms(save("HTTP,超文本传输协议,a protocol"), UNNAMED)


@pytest.mark.parametrize(
    ("content", "direction"),
    [
        (tmx(en="file", de="Datei"), EN_ZH),
        (tmx(en="file", de="Datei"), UNNAMED),
        (tmx(en="file", zh_TW="檔案"), EN_ZH),
        (tmx(en="file", fr="fichier", it="archivio"), EN_DE),
        ("en,fr\nfile,fichier", EN_DE),
        ("source,French\nfile,fichier", EN_DE),
        ("file,Datei", UNNAMED),
        ("file,ファイル", UNNAMED),
        ("файл,文件", EN_ZH),
    ],
)
def test_another_language_pair_is_refused(save, content, direction):
    with pytest.raises(InputError, match="is for another language pair"):
        memory_of(save(content), direction)


def test_each_file_of_a_memory_is_judged_alone(save):
    files = [save("file,文件", "a.csv"), save("猫,cat", "b.csv"), save("dog,Hund", "c.csv")]
    assert [*read_memory(files[:2], UNNAMED, None, 99)] == [("file", "文件"), ("cat", "猫")]
    with pytest.raises(InputError, match=r"c\.csv is for another"):
        list(read_memory(files, UNNAMED, None, 99))
    aligned = [save("猫\n", "a.zh"), save("cat\n", "a.en")]
    assert [*read_memory(aligned, UNNAMED, None, 99)] == [("cat", "猫")]


def test_names_that_stay_in_latin_letters_are_no_other_language(save):
    terms = [("Windows", "Windows"), ("artificial intelligence", "AI"), ("Microsoft Word", "Word")]
    assert read_terms(save("\n".join(map(",".join, terms))), UNNAMED) == terms


def test_a_memory_may_be_laid_out_as_the_training_table_or_not(save):
    credited = save("Datei\tfile\tCC-BY Tatoeba", "a.tsv")
    assert memory_of(credited, EN_DE, "2,1") == [("file", "Datei")]
    assert memory_of(save("file,Datei"), EN_DE, "2,3") == [("file", "Datei")]
    assert memory_of(save("file,文件,CC-BY Tatoeba"), UNNAMED) == [("file", "文件")]


def test_a_run_knows_the_scripts_of_its_data(cli, translator, save):
    terms = save("序号,英文术语,中文术语\n1,moggy,猫")
    assert cli("predict", translator.path, "猫", "--glossary", terms).out == "moggy\n"
    result = cli("predict", translator.path, "猫", "--memory", save("猫,кошка"))
    assert (result.code, result.out) == (2, "")
    assert "translates text in Chinese script into text in Latin script" in result.err


def test_a_run_knows_the_languages_that_its_header_named(tmp_path, save):
    data = write_pairs(tmp_path / "a.tsv", [("中文", "英文"), *grammar_pairs()[:30]])
    run = toushi.train("translate", data, out=tmp_path / "run", steps=1, **TINY)
    assert run.predict("猫", memory=save(tmx(de="Katze", en="moggy", zh="猫"))) == ["moggy"]
    with pytest.raises(InputError, match=r"It has zh, de\. This run translates zh into en"):
        run.predict("猫", memory=save(tmx(zh="猫", de="Katze"), "b.tmx"))


@pytest.mark.parametrize("read", [read_terms, memory_of])
def test_a_header_alone_is_an_empty_file_and_not_another_language_pair(save, read):
    with pytest.raises(InputError, match="is empty"):
        read(save("source,target\n"), UNNAMED)


def test_an_xliff_memory_has_a_placeholder_as_text_and_as_a_tag(tmp_path):
    code = '<ph id="1">%s</ph>'
    units = f"<trans-unit><source>Delete {code}</source><target>删除{code}</target></trans-unit>"
    units += "<trans-unit><source>cat</source><target>猫</target></trans-unit>"
    file = f'<file source-language="en" target-language="zh">{units}</file>'
    (path := tmp_path / "a.xlf").write_text(f"<xliff>{file}</xliff>", "utf-8")
    assert [entry[:2] for entry in read_memory([path], UNNAMED, None, 99)] == [
        ("Delete %s", "删除%s"),
        ("cat", "猫"),
        ("Delete <x1/>", "删除<x1/>"),
    ]


def test_a_menu_item_in_a_memory_matches_without_its_accelerator(save):
    pairs = {
        "Close": "结束",
        "_Close": "关闭(_C)",
        "Save &As...": "另存为 (&A)...",
        "E&xit": "&X退出",
    }
    entries = "".join(f'msgid "{a}"\nmsgstr "{b}"\n\n' for a, b in pairs.items())
    path = save(f'msgid ""\nmsgstr "Language: zh_CN\\n"\n\n{entries}', "a.po")
    assert dict(memory_of(path, EN_ZH)) == pairs | {"Save As...": "另存为...", "Exit": "X退出"}


def test_a_glossary_of_one_column_is_asked_for_its_separator(save):
    with pytest.raises(InputError, match=r"found 1 column where 2 are needed.*name the file \.csv"):
        read_terms(save("file,文件\nfolder,文件夹", "a.txt"), UNNAMED)
