import math
import sys

import pytest
import torch
from samples import TINY

import toushi
from toushi.decoding.sampling import Sampler
from toushi.tasks.lm.corpus import Corpus

TEXT = "one  two\tthree\n\n  猫 four\n" * 150


def write(path, text):
    path.write_bytes(text.encode())
    return path


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lm")
    data = write(folder / "text.txt", TEXT)
    return toushi.train("lm", data, out=folder / "run", steps=80, max_length=16, dropout=0, **TINY)


def test_spacing_is_kept_and_writing_goes_on_past_the_context(run):
    (text,) = run.predict(["one"], temperature=0, max_new_tokens=100)
    assert len(text) > 100
    assert TEXT.startswith("one" + text)


def test_a_prompt_may_end_with_a_space(run):
    assert run.predict(["\n  猫 "], temperature=0)[0].startswith("four\n")


@pytest.mark.parametrize("prompt", ["", "鱻😀", "one " * 50])
def test_the_cache_changes_no_text(run, prompt):
    options = {"temperature": 2.0, "max_new_tokens": 60}
    cached = run.predict([prompt], **options)
    assert cached == run.predict([prompt], cache=False, **options) != [""]


def test_the_seed_decides_the_sample_and_no_character_is_broken(run):
    first, again, other = (run.predict([""], temperature=50, seed=seed)[0] for seed in (1, 1, 2))
    assert first == again != other
    assert "\ufffd" not in first + other


def test_a_terminal_gets_the_same_text_as_a_stream(run, cli, monkeypatch):
    arguments = ["predict", run.path, "one", "--temperature", 0, "--max-new-tokens", 30]
    piped = cli(*arguments).out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert cli(*arguments).out == piped


@pytest.mark.parametrize(
    ("sampler", "wanted"),
    [
        (Sampler(1.0), [0.1, 0.4, 0.2, 0.3]),
        (Sampler(0.5), [1 / 30, 16 / 30, 4 / 30, 9 / 30]),
        (Sampler(1.0, top_k=2), [0, 4 / 7, 0, 3 / 7]),
        (Sampler(1.0, top_p=0.75), [0, 4 / 9, 2 / 9, 3 / 9]),
        (Sampler(1.0, top_p=0.0), [0, 1, 0, 0]),
    ],
)
def test_sampling_chances_by_arithmetic(sampler, wanted):
    probabilities = sampler.probabilities(torch.tensor([0.1, 0.4, 0.2, 0.3]).log())
    assert probabilities.tolist() == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize("text", ["a", TEXT[:30], TEXT[:333] + "鱻"])
def test_every_token_is_scored_once(run, tmp_path, text):
    uniform = toushi.load(run.path)
    uniform.model.output.weight.data.zero_()
    tokenizer = run._task.tokenizer
    nats = len(tokenizer.encode([text])[0]) * math.log(len(tokenizer))
    result = uniform.evaluate(write(tmp_path / "test.txt", text))
    assert result["count"] == len(text)
    assert list(result["metrics"].values()) == pytest.approx(
        [nats / len(text), nats / math.log(2) / len(text.encode()), len(tokenizer)], rel=1e-4
    )


def test_the_score_is_the_models_own_likelihood(run, tmp_path):
    ids = torch.tensor(run._task.tokenizer.encode(["\ntwo one"]))
    nats = torch.nn.functional.cross_entropy(run.model(ids[:, :-1])[0], ids[0, 1:], reduction="sum")
    metrics = run.evaluate(write(tmp_path / "test.txt", "two one"))["metrics"]
    assert metrics["nats_per_char"] == pytest.approx(nats.item() / 7, rel=1e-4)


def test_a_cut_corpus_loses_no_character(tmp_path):
    whole = TEXT * 8
    parts = Corpus.open([write(tmp_path / "a.txt", "\ufeff" + TEXT * 4)] * 2).take_out(
        9_000, 12_345
    )
    assert ["".join(part) for part in parts] == [
        whole[:9_000] + whole[21_345:],
        whole[9_000:21_345],
    ]


def test_a_short_text_trains_or_says_how_much_is_needed(tmp_path):
    short = write(tmp_path / "a.txt", TEXT[:60])
    assert toushi.train("lm", short, out=tmp_path / "a", steps=2, max_length=512, **TINY).predict(
        [""]
    )[0]
    with pytest.raises(toushi.InputError, match="at least 50"):
        toushi.train("lm", write(tmp_path / "b.txt", "hello"), out=tmp_path / "b")


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_every_kind_of_line_end_gives_the_same_text(tmp_path, line_end):
    corpus = Corpus.open([write(tmp_path / "a.txt", TEXT.replace("\n", line_end))])
    assert ("".join(corpus), len(corpus)) == (TEXT, len(TEXT))
