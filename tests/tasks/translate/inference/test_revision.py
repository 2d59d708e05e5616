"""The choice among candidates, and the second search. A script stands in for the model."""

import shutil
from pathlib import Path

import pytest
from samples import TINY, grammar_pairs, write_pairs

import toushi
from toushi.data.tokenizers.bpe import SPECIAL_COUNT
from toushi.decoding.search import Hypothesis
from toushi.tasks.translate.inference.search import Searcher, SegmentResult
from toushi.tasks.translate.pipeline.slots import CLOSE, NAME, NUMBER, OPEN, SLOTS, TERM

RELEASED = Path(__file__).parents[3] / "released/format-1/translate"
A, B = SLOTS[:2]


@pytest.fixture
def follow(translator, monkeypatch):
    """Each source of `script` has its candidates. Any other source fails the test."""

    def follow_script(script, run=translator):
        texts = [output for outputs in script.values() for output in outputs]
        texts = [None] * SPECIAL_COUNT + texts  # a text's number is its only token

        def search(_, sources):
            results = []
            for source in sources:
                ranked = enumerate(script[source], 1)
                found = [Hypothesis([texts.index(x)], -n / 10, True, [-0.1] * 2) for n, x in ranked]
                results.append(SegmentResult(source, [5], [5], found, 0.0, []))
            return results

        monkeypatch.setattr(Searcher, "search_texts", search)
        monkeypatch.setattr(run._task.preprocessor.vocabulary, "decode", lambda x: texts[x[0]])
        return run

    return follow_script


@pytest.fixture
def translate(translator, follow):
    def translate_by_script(text, script, run=translator, **options):
        (prediction,) = follow(script, run).predictions([[text]], **options)
        return prediction

    return translate_by_script


def test_the_likeliest_candidate_that_passes_wins_but_not_with_raw(translate):
    script = {"我有猫。": ["I have cats I have cats.", "I have [cats.", "I have cats.", "Cats."]}
    chosen = translate("我有猫。", script, n_best=2)
    assert (chosen.output, chosen.notices) == ("I have cats.", [])
    assert chosen.n_best[0]["output"] == "I have cats."
    raw = translate("我有猫。", script, raw=True)
    assert raw.output == "I have cats I have cats."
    assert raw.notices == ["the output repeats 'I have cats'"]


def test_a_wrong_amount_is_copied_in_a_second_search(translate):
    script = {"我有三个苹果。": ["I have 2 apples."]}
    script[f"我有{NUMBER}{A}个苹果。"] = [f"I have {A} apples."]
    prediction = translate("我有三个苹果。", script)
    assert (prediction.output, prediction.notices) == ("I have 3 apples.", [])


@pytest.mark.parametrize("written", [f"My cat{A} Tom{B} came.", f"My cat{B} Tom{A} came."])
def test_lost_brackets_are_copied_in_order_and_well_spaced(translate, written):
    script = {"我的猫（汤姆）来了。": ["My cat Tom came."]}
    script[f"我的猫{OPEN}{A}汤姆{CLOSE}{B}来了。"] = [written]
    assert translate("我的猫（汤姆）来了。", script).output == "My cat (Tom) came."


def test_an_output_that_rambles_is_not_searched_again_for_its_brackets(translate):
    script = {"我的猫（汤姆）来了。": ["My cat came my cat came."]}
    notices = translate("我的猫（汤姆）来了。", script).notices
    assert [notice.code for notice in notices] == ["marks-lost", "output-repeats"]


def test_only_the_sentence_at_fault_is_searched_again_and_its_spans_stay(translate, tmp_path):
    terms = write_pairs(tmp_path / "terms.tsv", [("猫", "moggy")])
    script = {
        "我爱猫。": ["I love a moggy."],
        f"猫吃{NAME}{A}。": [f"The cat eats {A}."],
        f"{TERM}猫{A}吃{NAME}{B}。": [f"The {A} eats {B}."],
    }
    prediction = translate("我爱猫。猫吃%s。", script, glossary=terms)
    assert prediction.output == "I love a moggy. The moggy eats %s."


def test_a_term_that_the_second_search_loses_is_copied_too(translate, tmp_path):
    terms = write_pairs(tmp_path / "terms.tsv", [("猫", "moggy"), ("狗", "hound")])
    script = {
        "猫爱狗。": ["A cat loves a hound."],
        f"{TERM}猫{A}爱狗。": [f"A {A} loves a dog."],
        f"{TERM}猫{A}爱{TERM}狗{B}。": [f"A {A} loves a {B}."],
    }
    assert translate("猫爱狗。", script, glossary=terms).output == "A moggy loves a hound."


@pytest.mark.parametrize("written", ["A moggy {} came.", "A {} Moggy came.", "A 猫{} came."])
def test_a_term_that_is_also_written_beside_its_slot_comes_once(translate, tmp_path, written):
    terms = write_pairs(tmp_path / "terms.tsv", [("猫", "moggy")])
    script = {"猫来了。": ["A cat came."], f"{TERM}猫{A}来了。": [written.format(A)]}
    assert translate("猫来了。", script, glossary=terms).output == "A moggy came."


def test_a_term_is_found_across_two_spaces(translate, tmp_path):
    terms = write_pairs(tmp_path / "terms.tsv", [("小 猫", "kitten")])
    script = {"小 猫来了。": ["A cat came."], f"{TERM}小 猫{A}来了。": [f"A {A} came."]}
    assert translate("小  猫来了。", script, glossary=terms).output == "A kitten came."


def test_a_model_without_slots_reads_the_term_in_its_source(translate, tmp_path):
    run = toushi.load(shutil.copytree(RELEASED, tmp_path / "released"))
    terms = write_pairs(tmp_path / "terms.tsv", [("猫", "moggy")])
    script = {"我有猫。": ["I have a cat."], "我有moggy。": ["I have a moggy."]}
    assert translate("我有猫。", script, run, glossary=terms).output == "I have a moggy."

    script["我有moggy。"] = ["I have a mog."]
    prediction = translate("我有猫。", script, run, glossary=terms)
    assert prediction.output == "I have a cat."
    assert prediction.notices == ["the output lacks 'moggy', the glossary's translation of '猫'"]
    assert prediction.confidence <= 0.2


@pytest.mark.parametrize("raw", [False, True])
def test_a_broken_character_is_never_written(translate, raw):
    script = {"我有猫。": ["I have a\ufffd cat.", "I have a cat\ufffd."]}
    prediction = translate("我有猫。", script, raw=raw, n_best=2)
    assert prediction.output == "I have a cat."
    assert "\ufffd" not in prediction.text
    assert prediction.notices == ["the model could not write a character"]


def test_a_check_that_the_references_fail_is_off(translate, translator, tmp_path, capsys):
    """This run is to say each thing three times, and to drop the notes that a few sources have."""
    pairs = [
        (f"{source}[注]" if number % 5 == 0 else source, f"{target} {target} {target}")
        for number, (source, target) in enumerate(grammar_pairs()[:100])
    ]
    data = write_pairs(tmp_path / "train.tsv", pairs[:60])
    valid = write_pairs(tmp_path / "valid.tsv", pairs[60:])
    settings = TINY | {"steps": 1, "max_length": 48}
    trained = toushi.train("translate", data, valid=valid, out=tmp_path / "run", **settings)
    assert "references often fail them" in capsys.readouterr().err

    run = toushi.load(trained.path)
    script = {"我[爱]苹果。": ["I love apples. I love apples. I love apples."]}
    assert translate("我[爱]苹果。", script, run, raw=True).notices == []
    notices = translate("我[爱]苹果。", script, translator, raw=True).notices
    assert [x.code for x in notices] == ["marks-lost", "output-repeats", "output-too-long"]


def test_evaluate_and_the_report_give_the_share_that_passes(follow, translator, tmp_path):
    assert "checks_passed" in (translator.path / "report.html").read_text(encoding="utf-8")
    sources = ["我有猫。", "我有狗。", "我有猫。我有狗。", "我有猫。我有猫。", "我有鱼。"]
    data = write_pairs(tmp_path / "test.tsv", [(source, "I have pets.") for source in sources])
    script = {"我有猫。": ["I have cats."], "我有狗。": ["I have [dogs."]}
    run = follow(script | {"我有鱼。": ["I have (fish.", "I have fish."]})
    assert run.evaluate(data)["metrics"]["checks_passed"] == 3 / 5
