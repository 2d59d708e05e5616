"""Whole runs on a few pairs that have many rare words."""

import json
import subprocess
import sys

import pytest
import torch
from invented import COMMON, UNSEEN, WORDS, invented_pairs, make_pair
from sacrebleu import corpus_chrf
from samples import TINY, interrupt_at, write_pairs

import toushi

TAUGHT = UNSEEN[:50]


@pytest.fixture(scope="module")
def run(once):
    def train(folder):
        data = write_pairs(folder / "pairs.tsv", invented_pairs(700))
        rows = [("source", "target"), *((word, WORDS[word]) for word in TAUGHT)]
        words = write_pairs(folder / "words.tsv", rows)
        settings = {"steps": 500, "batch_tokens": 512, "vocab_size": 400, "dropout": 0.0}
        return toushi.train(
            "translate", data, dictionary=words, out=folder / "run", **settings
        ).path

    return toushi.load(once("translator of rare words", train))


@pytest.mark.slow
def test_it_adds_the_order_to_the_word_list(run, tmp_path):
    pairs = invented_pairs(60, seed=5)
    result = run.evaluate(write_pairs(tmp_path / "test.tsv", pairs))
    sources, references = zip(*pairs, strict=True)
    assert result["baselines"]["copy"]["chrf"] == corpus_chrf(sources, [references]).score
    assert result["metrics"]["chrf"] > result["baselines"]["word_for_word"]["chrf"] > 50


@pytest.mark.slow
def test_the_dictionarys_words_are_used_and_unknown_ones_are_copied(run):
    predictor = run.predictor()
    taught = predictor([make_pair(COMMON[0], word, COMMON[1])[0] for word in TAUGHT])
    assert sum(WORDS[word] in x.output for word, x in zip(TAUGHT, taught, strict=True)) > 25
    assert {tuple(x.unknown_words) for x in taught} == {()}
    unknown = UNSEEN[50:]
    copied = predictor([make_pair(COMMON[0], word, COMMON[1])[0] for word in unknown])
    assert [x.unknown_words for x in copied] == [[word] for word in unknown]
    assert sum(word in x.output for word, x in zip(unknown, copied, strict=True)) > 15


@pytest.mark.slow
def test_the_inspector_says_where_each_word_came_from(run):
    source, _ = make_pair(UNSEEN[60], TAUGHT[0], COMMON[0])
    origins = {x.source: x.origin for x in run.explain(source).transfers}
    assert origins == {UNSEEN[60]: "unknown", TAUGHT[0]: "dictionary"}
    assert "The dictionary that training was given" in run.inspect(source, lang="en").html


@pytest.mark.slow
def test_the_exported_example_pretranslates(run, tmp_path, capsys):
    run.export(tmp_path / "exported")
    assert "lexicon.json" in capsys.readouterr().err
    sources = "".join(make_pair(COMMON[0], word, COMMON[1])[0] + "\n" for word in TAUGHT)
    done = subprocess.run(
        [sys.executable, "-X", "utf8", "example.py"],
        cwd=tmp_path / "exported",
        input=sources,
        capture_output=True,
        encoding="utf-8",
    )
    pretranslated = [run._task.preprocessor.pretranslate(line) for line in sources.splitlines()]
    assert all(WORDS[word] in line for word, line in zip(TAUGHT, pretranslated, strict=True))
    both = zip(done.stdout.splitlines(), run.predict(pretranslated, raw=True), strict=True)
    assert sum(theirs == ours for theirs, ours in both) > 30, done.stderr


def test_a_model_that_has_learned_nothing_gives_way_to_the_word_list(tmp_path, capsys):
    data = write_pairs(tmp_path / "pairs.tsv", invented_pairs(500))
    words = write_pairs(tmp_path / "words.tsv", [("source", "target"), ("cat (n.)", "gjat; gjate")])
    settings = TINY | {"steps": 1, "max_length": 40, "dictionary": words}
    run = toushi.load(toushi.train("translate", data, out=tmp_path / "run", **settings).path)
    assert "A word-for-word draft beats the model" in capsys.readouterr().err
    result = run.evaluate(write_pairs(tmp_path / "test.tsv", invented_pairs(40, seed=5)))
    assert result["metrics"]["chrf"] > result["baselines"]["word_for_word"]["chrf"] - 1

    terms = write_pairs(tmp_path / "terms.tsv", [("source", "target"), (COMMON[2], "TERM")])
    (found,) = run.predictor(glossary=terms)(f"{COMMON[0]} <b>{COMMON[1]}</b> {COMMON[2]} 1987")
    assert found.output == f"{WORDS[COMMON[0]]} <b>{WORDS[COMMON[1]]}</b> TERM 1987"
    assert "word for word" in found.notices[-1]
    assert run.predict("cat") == ["gjat"]
    (ranked,) = run.predictor(n_best=2)("cat")
    assert ranked.text.startswith("-\tgjat\n")
    assert ranked.score is ranked.n_best[0]["score"] is None
    assert ranked.n_best[1]["score"] < 0
    assert WORDS[COMMON[0]] not in run.predict(COMMON[0], raw=True)[0]


@pytest.mark.slow
def test_a_run_with_monolingual_text_resumes_exactly_from_another_folder(
    tmp_path, monkeypatch, cli
):
    monkeypatch.chdir(tmp_path)
    data = write_pairs(tmp_path / "pairs.tsv", invented_pairs(330))
    text = tmp_path / "text.txt"
    text.write_text("\n\n".join(target for _, target in invented_pairs(200, seed=1)), "utf-16")
    data.write_text(data.read_text(), "utf-16")
    settings = TINY | {
        "steps": 6,
        "monolingual": "text.txt",
        "encoding": "utf-16",
        "max_length": 32,
    }
    whole = toushi.train("translate", data, out=tmp_path / "whole", **settings)
    interrupt_at(monkeypatch, 3)
    with pytest.raises(KeyboardInterrupt):
        toushi.train("translate", data, out=tmp_path / "broken", **settings)
    monkeypatch.chdir(whole.path)
    resumed = toushi.resume(tmp_path / "broken")
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), atol=0, rtol=0)

    text.write_text("changed", "utf-16")
    assert "text.txt has changed" in cli("resume", whole.path, "--steps", 9).err
    line = json.loads(cli("predict", whole.path, f"the {UNSEEN[0]} will 12.", "--json").out)
    assert line["unknown_words"] == [UNSEEN[0]]


@pytest.mark.parametrize(
    ("flag", "content", "code", "message"),
    [
        ("--monolingual", None, 2, "extra.txt"),
        ("--monolingual", "\n \n", 2, "is empty"),
        ("--monolingual", "Not the target language at all.\n", 0, "only 0 of 1 line"),
        ("--dictionary", "", 2, "empty"),
    ],
)
def test_a_wrong_extra_file_is_named(tmp_path, cli, flag, content, code, message):
    data = write_pairs(tmp_path / "pairs.tsv", invented_pairs(60))
    if content is not None:
        (tmp_path / "extra.txt").write_text(content)
    flags = [flag, tmp_path / "extra.txt", "--steps", 1, "--max-length", 32, "--preset", "tiny"]
    result = cli("train", "translate", data, *flags, "--out", tmp_path / "run")
    assert (result.code, message in result.err) == (code, True)
    assert (tmp_path / "run").exists() == (code == 0)
