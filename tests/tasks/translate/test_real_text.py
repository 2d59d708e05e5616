"""Text as people have it, through whole runs."""

import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu import sentence_chrf
from samples import TINY, grammar_pairs, write_pairs

import toushi
from toushi.tasks.translate.inference.confidence import expected_chrf, fit_weights
from toushi.tasks.translate.pipeline.slots import SLOTS

RELEASED = Path(__file__).parents[2] / "released/format-1"
SPANS = ["1987", "14:35", "%(n)s", "{count}", "https://example.org/a?b=1", "me@example.com"]
SPANS += ["--dry-run", "max_size", "👨‍👩‍👧", "Zhang Wei", "<br/>", "\ufdd1"]


@pytest.fixture(scope="module")
def untrained(once):
    def train(folder):
        data = write_pairs(folder / "pairs.tsv", grammar_pairs()[:200])
        settings = TINY | {"steps": 1, "lr": 1e-9, "max_length": 24}
        return toushi.train("translate", data, out=folder / "run", **settings).path

    return toushi.load(once("untrained translator", train))


@pytest.fixture
def released(tmp_path):
    return toushi.load(shutil.copytree(RELEASED / "translate", tmp_path / "released"))


def details(run, text, **options):
    (prediction,) = run.predictions([[text]], **options)
    return prediction.details["confidence"], " ".join(prediction.notices)


@given(
    st.lists(st.sampled_from([*SPANS, "我有", "猫", "。", "，", "“", "”", "\n"]), max_size=20),
    st.sampled_from([1, 3]),
)
def test_even_an_untrained_model_keeps_every_span(untrained, items, beam):
    (output,) = untrained.predict([" ".join(items)], beam=beam)
    assert {x: output.count(x) for x in [*SPANS, "\n"]} == {
        x: items.count(x) for x in [*SPANS, "\n"]
    }


def test_forty_numbers_all_come_through(untrained):
    numbers = [str(number) for number in range(1001, 1041)]
    for output in untrained.predict(["猫".join(numbers), "我有" + "、".join(numbers)]):
        assert [output.count(number) for number in numbers] == [1] * 40


def test_sentences_and_layout_by_default_and_not_with_raw(cli, translator):
    text = "  我有一只猫。我爱吃\u200b苹果"
    assert cli("predict", translator.path, text).out == "  I have a cat. I love to eat apples\n"
    assert cli("predict", translator.path, text, "--raw").out[0] != " "


def test_each_branch_of_an_icu_message_is_translated(translator, tmp_path):
    message = "我{g, select, cat {有一只<b>猫</b>} other {爱吃苹果}}。"
    expected = "{g, select, cat {I have a <b>cat</b>.} other {I love to eat apples.}}"
    assert translator.predict(["我爱吃苹果。", message])[1] == expected
    (ranked,) = translator.predict([message], n_best=3)
    assert len({entry["output"] for entry in ranked}) == 3
    assert all(entry["output"].startswith("{g, select, cat {") for entry in ranked)

    memory = write_pairs(tmp_path / "memory.tsv", [(message, "{g, select, other {Mine.}}")])
    assert translator.predict([message], memory=memory) == ["{g, select, other {Mine.}}"]


def test_keep_may_be_given_again_and_again(cli, translator):
    result = cli("predict", translator.path, "我有一只猫。", "--keep", "猫", "--keep", "^我")
    assert result.out.count("猫") == result.out.count("我") == 1
    assert "猫" in translator.predict("我有一只猫。", keep="猫")[0]
    assert "no regular expression" in cli("predict", translator.path, "猫", "--keep", "(").err
    assert cli("predict", translator.path, "猫", "--keep", "猫", "--raw").code == 2


def test_evaluate_takes_the_same_way(translator, tmp_path):
    pairs = grammar_pairs()[:20]
    repeat_for_rdrop = [
        (a + b, f"{x} {y}") for (a, x), (b, y) in zip(pairs[::2], pairs[1::2], strict=True)
    ]
    data = write_pairs(tmp_path / "test.tsv", repeat_for_rdrop)
    chrf, raw = (translator.evaluate(data, raw=raw)["metrics"]["chrf"] for raw in (False, True))
    assert chrf > 95 > raw


def test_n_best_of_several_sentences_are_whole_lines(translator):
    (ranked,) = translator.predict(["我有一只猫。我爱吃苹果。"], n_best=3)
    assert ranked[0]["output"] == "I have a cat. I love to eat apples."
    assert [entry["score"] for entry in ranked] == sorted(
        (e["score"] for e in ranked), reverse=True
    )
    assert all(
        "I have a cat." in e["output"] or "I love to eat apples." in e["output"] for e in ranked
    )


def test_confidence_is_the_expected_chrf(translator, untrained):
    sources, references = zip(*grammar_pairs()[-60:], strict=True)
    for run in (translator, untrained):
        found = list(run.predictions([list(sources)]))
        chrfs = [sentence_chrf(p.output, [r]).score for p, r in zip(found, references, strict=True)]
        said = [prediction.details["confidence"] for prediction in found]
        assert np.mean(said) == pytest.approx(np.mean(chrfs) / 100, abs=0.1)


def test_calibration_finds_the_weights_that_made_the_scores():
    rows = np.random.default_rng(0).normal(size=(3000, 8))
    weights = (0.5, -1.0, 0.3, 0.0, 0.8, -0.2, 0.1, 1.0)
    assert fit_weights(rows, expected_chrf(rows, weights)) == pytest.approx(weights, abs=0.02)


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        ("Where is the station?", "not in the language"),
        ("量子纠缠态坍缩。", "unlike the training data"),
    ],
)
def test_input_that_the_model_cannot_know_gets_a_notice(translator, text, notice):
    confidence, notices = details(translator, text)
    assert confidence <= 0.2
    assert notice in notices
    assert details(translator, "我有一只猫。")[1] == ""


def test_a_sentence_of_nonsense_cannot_hide_in_a_good_paragraph(translator):
    good = "我有一只猫。我爱吃苹果。" * 3
    confidence, notices = details(translator, f"{good}量子纠缠态坍缩。{good}")
    assert confidence <= 0.2
    assert "'量子纠缠态坍缩。' is unlike the training data" in notices

    sentences = ["我有一只猫。", "猫有我苹果。", "我爱吃苹果。"]
    alone = [details(translator, sentence)[0] for sentence in sentences]
    assert details(translator, "".join(sentences))[0] == pytest.approx(min(alone), abs=2e-4)
    assert min(alone) < max(alone) - 1e-3


def test_an_output_that_is_far_too_short_gets_a_notice(translator):
    run = toushi.load(translator.path)
    run.model.output.register_forward_hook(
        lambda _, __, x: x.index_fill_(1, x.new_tensor([3]).long(), 99)
    )
    assert "far too short" in details(run, "他们明天会在学校吃面条。", beam=1)[1]


def test_the_inspector_shows_a_slot_as_its_text(translator):
    explanation = translator.explain("我有37只猫。我爱吃苹果。")
    assert "37" in explanation.labels["encoder"]
    assert "37" in [step.chosen for step in explanation.steps]
    assert explanation.output == translator.predict("我有37只猫。我爱吃苹果。")[0]


def test_a_run_without_slots_names_what_it_lost(released):
    notices = details(released, "我有1987只%s。")[1]
    assert "lost or changed 1987" in notices
    assert "lost what it should copy: %s" in notices
    (one,) = released.predict("我有猫。")
    assert released.predict(" 我有猫。我有猫。\n") == [f" {one} {one}\n"]


def test_fine_tuning_gives_it_slots(released, tmp_path):
    data, out = RELEASED / "data/pairs.tsv", tmp_path / "tuned"
    run = toushi.train("translate", data, init=released.path, out=out, steps=2)
    assert "1987" in run.predict("我有1987只猫。")[0]


def test_a_run_that_learns_slots_late_is_validated_on_them(released, tmp_path):
    data, out = write_pairs(tmp_path / "a.tsv", grammar_pairs()[:400]), tmp_path / "tuned"
    task = toushi.train("translate", data, init=released.path, out=out, steps=1)._task
    pairs = task.read([data], None)
    valid = task.continued(pairs, pairs.sample(100))  # too few for a lexicon of their own
    source = task.examples(valid, training=False).batch(np.arange(100), None)[0]
    assert np.isin(source, task.preprocessor.tokenizer.ids_of(SLOTS)).any(1).sum() > 10


@pytest.mark.parametrize(
    ("names", "count"),
    [
        ({"languages": ["de-CH", "en"]}, 1),
        ({"column_names": ["german", "english"]}, 1),
        ({"column_names": ["source", "target"]}, 3),
    ],
)
def test_a_run_that_knows_its_source_language_splits_by_its_rules(untrained, names, count):
    preprocessor = untrained._task.preprocessor
    conventions = replace(preprocessor.conventions, scripts=["LATIN"])
    segmenter = replace(preprocessor, conventions=conventions, max_length=99, **names).segmenter
    assert len(segmenter("Er kommt am 3. Mai bzw. später.").segments) == count


def test_sources_without_words_go_to_the_model_as_they_are(tmp_path):
    generator = random.Random(0)
    pairs = [(f"{generator.randrange(99)}+{generator.randrange(99)}", "0") for _ in range(60)]
    run = toushi.train(
        "translate", write_pairs(tmp_path / "a.tsv", pairs), out=tmp_path / "run", steps=30, **TINY
    )
    assert run.predict("12+34") == ["0"]
    assert not json.loads((run.path / "task.json").read_bytes())["conventions"]["prose"]
