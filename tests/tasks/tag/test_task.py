import itertools
import re

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import TINY, tagged_sentences, write_tagged
from seqeval.metrics import classification_report

import toushi
from toushi.tasks import find_task, settings_for
from toushi.tasks.tag.spans import SpanDecoder, find_spans, span_scores, with_explicit_starts
from toushi.tasks.tag.splitting import find_character_level, split_input

BIO = ["O", "B-A", "I-A", "B-X", "I-X"]
TAG_PAIRS = st.lists(st.tuples(st.sampled_from(BIO), st.sampled_from(BIO)), min_size=1, max_size=8)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tag")
    data = write_tagged(folder / "train.txt", tagged_sentences(300, seed=0))
    return toushi.train("tag", data, out=folder / "run", steps=150, **TINY)


def test_every_word_gets_one_tag(run):
    odd, blank, long = run.predict(["a \u200b b", "  ", "we may go meet may " * 100])
    assert (len(odd), blank) == (3, [])
    assert long == ["O", "O", "O", "O", "B-PER"] * 100


def test_unseen_words_are_tagged_by_their_look_and_place(run):
    assert run.predict(["with Zoe Quay in Kyoto"]) == [["O", "B-PER", "I-PER", "O", "B-LOC"]]


def test_encode_gives_each_word_a_vector_in_its_context(run):
    first, second, blank = run.encode(["meet may", "we may go", ""])
    assert [x.shape for x in (first, second, blank)] == [(2, 48), (3, 48), (0, 48)]
    assert not torch.allclose(first[1], second[1], atol=0.1)


def test_plain_tags_get_accuracy_alone(tmp_path):
    train = write_tagged(tmp_path / "a.txt", [[("a", "NOUN"), ("b", "VERB"), ("c", "VERB")]] * 4)
    test = write_tagged(tmp_path / "b.txt", [[("a", "NOUN"), ("b", "NOUN"), ("c", "VERB")]])
    result = toushi.train("tag", train, out=tmp_path / "run", steps=30, **TINY).evaluate(test)
    assert (result["count"], result["metrics"]) == (3, {"accuracy": 2 / 3})


@given(st.lists(TAG_PAIRS, min_size=1, max_size=4))
def test_span_scores_equal_seqevals(sentences):
    sentences = [[("B-A", "B-A")], *sentences]
    wanted, predicted = ([[pair[side] for pair in s] for s in sentences] for side in (0, 1))
    theirs = classification_report(wanted, predicted, output_dict=True, zero_division=0)
    overall, by_type = span_scores(wanted, predicted)
    for name, ours in {"micro avg": overall, **by_type}.items():
        reference = [theirs[name][key] for key in ("f1-score", "precision", "recall")]
        assert [ours["f1"], ours["precision"], ours["recall"]] == pytest.approx(reference)
    assert all(find_spans(with_explicit_starts(tags)) == find_spans(tags) for tags in wanted)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("tags", "possible"), [("OBI", r"(O|BI*)+"), ("OBMES", r"(O|S|BM*E)+")])
def test_the_decoder_finds_the_best_possible_sequence(seed, tags, possible):
    scores = np.random.default_rng(seed).normal(size=(4, len(tags)))
    paths = itertools.product(range(len(tags)), repeat=4)
    allowed = [path for path in paths if re.fullmatch(possible, "".join(tags[i] for i in path))]
    best = max(allowed, key=lambda path: scores[range(4), path].sum())
    assert SpanDecoder(list(tags)).best_path(scores) == list(best)


def test_tags_that_the_run_does_not_know_are_named_with_the_right_column(run, tmp_path):
    (tmp_path / "a.txt").write_text("meet O B-VP\nmay B-PER B-NP\n. O O\n")
    with pytest.raises(toushi.InputError, match=r"B-VP B-NP\) are unknown to the run.*column 2"):
        run.evaluate(tmp_path / "a.txt")
    assert run.evaluate(tmp_path / "a.txt", columns="1,2")["metrics"]["f1"] == 1


def test_reading_leaves_the_task_as_it_was(tmp_path):
    task = find_task("tag")(settings_for("tag", "train", {}))
    before = dict(vars(task))
    for name, text in {"a.txt": "cats NOUN\nrun VERB\n", "b.txt": "cats NNS\nrun VBP\n"}.items():
        (tmp_path / name).write_text(text)
        assert len(task.read([tmp_path / name], None, training=True)) == 1
    assert vars(task) == before


@pytest.mark.parametrize(
    ("trained", "wanted"),
    [
        ("他 买 了 i P a d 。", "我 在 2 0 楼 ， 用 M a c"),
        ("他 买 了 iPad 。", "我 在 20 楼 ， 用 Mac"),
        ("他 买了 iPad 。", "我在20楼， 用Mac"),
        ("a b c", "我在20楼， 用Mac"),
    ],
)
def test_an_input_is_cut_as_the_training_data_was(trained, wanted):
    assert split_input("我在20楼， 用Mac", find_character_level(trained.split())) == wanted.split()


def test_a_run_that_learned_characters_tags_chinese_without_spaces(tmp_path):
    tags = ["O", "O", "B-LOC", "I-LOC"]
    data = write_tagged(tmp_path / "a.txt", [[*zip("我在北京", tags, strict=True)]] * 4)
    toushi.train("tag", data, out=tmp_path / "run", steps=30, **TINY)
    assert toushi.load(tmp_path / "run").predict(["我在北京", "我 在 北 京"]) == [tags, tags]


def test_a_run_that_learned_words_notes_chinese_without_spaces(run):
    unsplit, split = run.predictor()(["我在北京工作。", "我 在 北京 工作 。"])
    assert "is tagged as one word" in unsplit.notices[0]
    assert not split.notices
