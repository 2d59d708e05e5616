"""The glossary and the memory."""

import json
import random

import pytest
from rapidfuzz.distance import Levenshtein
from samples import TINY, write_pairs

import toushi
from toushi.tasks import settings_for
from toushi.tasks.translate.inference.glossary import Glossary, find_unused_terms
from toushi.tasks.translate.inference.memory.store import Memory
from toushi.tasks.translate.pipeline.conventions import Conventions
from toushi.tasks.translate.pipeline.spans import SpanFinder

TERMS = {"file": "文件", "File System": "文件系统", "system call table": "调用表", "C++": "丙"}
TERMS |= {"IPv6 address": "地址", "猫": "cat"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a FILE, a profile, files, a filer", ["文件", "文件"]),
        ("the file system", ["文件系统"]),
        ("the file system call table", ["文件", "调用表"]),
        (
            "use --file or /etc/file with an ipv6 address in c++",
            ["--file", "/etc/file", "地址", "丙"],
        ),
        ("a熊猫file", ["熊", "cat", "文件"]),
    ],
)
def test_the_longest_whole_term_wins_whatever_its_case(text, expected):
    finder = SpanFinder(Conventions(["LATIN"], True), [])
    spans = finder.find_kept(text, Glossary(TERMS.items()))
    assert [span.text for span in spans] == expected


@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        ("IT", "Open it. It is ITS job. Ask IT.", ["IT"]),
        ("IT it", "Give it to IT.", ["it", "IT"]),
        ("Apple apple", "An apple from Apple.", ["apple", "Apple"]),
        ("API R", "Two APIs, an api, r and R.", ["API", "R"]),
        ("folder box entry", "Delete Folders, boxes and entries.", ["folder", "box", "entry"]),
        ("save copy commit", "saving, copied, committed", ["save", "copy", "commit"]),
        ("train training", "training trains", ["training", "train"]),
        ("car us new plan window", "cares used news planed for Windows", []),
    ],
)
def test_capitals_match_only_capitals_and_regular_endings_match(terms, text, expected):
    glossary = Glossary((term, term) for term in terms.split())
    assert [term.text for term in sorted(glossary(text), key=lambda x: x.start)] == expected
    assert glossary.conflicts == []


def test_a_translation_that_may_need_an_ending_is_named():
    glossary = Glossary([("folder", "dossier"), ("file", "文件"), ("disk", "disque")])
    (notice,) = glossary.check_endings(glossary("folders, files and a disk"))
    assert "'dossier' stands for 'folders'" in notice


def test_a_glossary_needs_no_training_and_is_read_again_when_it_changes(
    translator, tmp_path, capsys
):
    terms = write_pairs(tmp_path / "terms.tsv", [("猫", "moggy")])
    assert translator.predict("我有一只猫。", glossary=terms)[0].count("moggy") == 1
    write_pairs(terms, [("猫", "cat"), ("有", "have")])
    assert translator.predict("我有一只猫。", glossary=terms) == ["I have a cat."]
    write_pairs(terms, [("tabby cat", "猫")])
    assert translator.predict(["猫"], glossary=terms) == ["tabby cat"]
    assert "the other way round" in capsys.readouterr().err


def test_prepared_options_work_after_their_files_are_gone(translator, tmp_path):
    terms = write_pairs(tmp_path / "terms.tsv", [("猫", "moggy")])
    memory = write_pairs(tmp_path / "memory.tsv", [("我有一只狗。", "I keep a hound.")])
    task = translator._task
    values = {"glossary": str(terms), "memory": [str(memory)]}
    options = task.prepare_options(settings_for(type(task), "predict", values))
    terms.unlink()
    memory.unlink()
    cat, dog = task.predict(translator.model, ["我有一只猫。", "我有一只狗。"], options)
    assert "moggy" in cat.output
    assert dog.output == "I keep a hound."


def test_the_nearest_source_is_that_of_least_edit_distance():
    generator = random.Random(0)
    sources = [generator.sample(range(500), generator.randint(5, 12)) for _ in range(1000)]
    memory = Memory((" ".join(map(str, words)), "") for words in sources)
    for words in sources[:50]:
        query = [*words[:2], 777, *words[3:]]
        best = max(Levenshtein.normalized_similarity(query, other) for other in sources)
        assert memory.find_nearest(" ".join(map(str, query))).similarity == pytest.approx(
            best, abs=1e-4
        )
    assert memory.find_nearest("nothing alike") is None


def test_an_exact_match_is_returned_as_it_is_and_marked(cli, translator, tmp_path):
    memory = write_pairs(tmp_path / "memory.tsv", [("我有一只猫。", "I keep a  moggy!")])
    inputs = " 我有一只猫。", "我有一只狗。", "我爱吃苹果。我有一只猫。"
    result = cli("predict", translator.path, *inputs, "--memory", memory, "--json")
    exact, near, both = map(json.loads, result.out.splitlines())
    assert (exact["output"], exact["confidence"]) == (" I keep a  moggy!", 1)
    assert exact["match"] == near["match"] | {"similarity": 1, "exact": True}
    assert (near["output"], near["match"]["similarity"]) == (
        "I have a dog.",
        pytest.approx(5 / 6, abs=1e-4),
    )
    assert both["output"] == "I love to eat apples. I keep a  moggy!"
    assert cli("predict", translator.path, "猫", "--memory", memory, "--output", memory).code == 2


@pytest.mark.slow
def test_a_model_learns_to_work_from_the_nearest_match(tmp_path, capsys):
    """Each made-up word has a random translation, which only a match can tell."""
    generator, letters = random.Random(0), "abcdefgh"
    words = dict.fromkeys(" ".join(generator.choices(letters, k=5)) for _ in range(500))
    pairs = [
        (f"{word} {end}", f"{letters[number % 8]} {end}")
        for number, word in enumerate(words)
        for end in "xy"
    ]
    data = write_pairs(tmp_path / "train.tsv", pairs[80:-60] + pairs[-60::2])
    settings = TINY | {
        "steps": 250,
        "batch_tokens": 512,
        "dropout": 0,
        "valid": write_pairs(tmp_path / "valid.tsv", pairs[-59::2]),
    }
    run = toushi.train("translate", data, out=tmp_path / "run", memory_matches=True, **settings)
    assert "Whoever gets the run can read them" in capsys.readouterr().err
    assert run.predict([source for source, _ in pairs[80:90]]) == [
        target for _, target in pairs[80:90]
    ]

    memory, (sources, targets) = (
        write_pairs(tmp_path / "new.tsv", pairs[:80:2]),
        zip(*pairs[1:80:2], strict=True),
    )
    right = [sum(map(str.__eq__, run.predict(sources, memory=x), targets)) for x in (memory, None)]
    assert right[0] >= 34 > 2 * right[1]
    assert "⟨match⟩" in run.explain(sources[0], memory=memory).labels["encoder"]


@pytest.mark.parametrize(
    ("output", "missed"),
    [
        ("A cat and a cat 哈哈，哈哈", []),
        ("A cat and two cats 哈哈哈哈", []),
        ("A cat, a Cat and a catalogue 哈哈哈哈", ["猫", "猫"]),
        ("cat cat 哈哈哈", ["笑", "笑"]),
    ],
)
def test_a_term_must_be_used_as_often_as_the_source_has_it(output, missed):
    terms = Glossary([("猫", "cat"), ("笑", "哈哈")])("猫笑猫笑")
    assert [term.original for term in find_unused_terms(terms, output)] == missed
