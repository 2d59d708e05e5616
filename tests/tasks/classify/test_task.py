import json
import random

import pytest
import torch
from samples import TINY, reviews, write_pairs
from sklearn.metrics import f1_score

import toushi
from toushi.tasks.classify import linear
from toushi.tasks.classify.scores import compute_metrics, fit_temperature


@pytest.fixture
def run(run_of):
    return run_of("classify")[0]


def test_json_has_probabilities_and_a_doubt_is_unsure(run, cli):
    lines = cli("predict", run.path, "it was good", "the plot", "--json").out.splitlines()
    sure, vague = map(json.loads, lines)
    assert sure["output"] == "liked"
    assert sum(sure["probabilities"].values()) == pytest.approx(1)
    assert sure["confidence"] == sure["probabilities"]["liked"] > vague["confidence"]
    between = (sure["confidence"] + vague["confidence"]) / 2
    assert run.predict(["it was good", "the plot"], min_confidence=between) == ["liked", "unsure"]


def test_an_empty_an_overlong_and_a_foreign_text_get_notices(run, cli):
    result = cli("predict", run.path, stdin=f" \n{'good ' * 5000}\nкино\n".encode())
    assert (result.out.split("\n")[0], result.out.count("\n")) == ("", 3)
    for notice in (
        "1: the text is empty",
        "2: the text was cut to its first 256",
        "3: none of its",
    ):
        assert notice in result.err


def test_macro_f1_equals_scikit_learns():
    generator = random.Random(0)
    truth, answers = generator.choices("aaabcd", k=50), generator.choices("aabce", k=50)
    theirs = f1_score(truth, answers, average="macro")
    assert compute_metrics(truth, answers)["macro_f1"] == pytest.approx(theirs)


def test_calibration_undoes_overconfidence():
    logits = 2 * torch.randn(5000, 4)
    targets = torch.distributions.Categorical(logits=logits).sample()
    assert fit_temperature(3 * logits, targets) == pytest.approx(3, rel=0.07)
    few = fit_temperature(torch.tensor([[5.0, 0.0]] * 3), torch.zeros(3).long())
    assert torch.sigmoid(torch.tensor(5 / few)) == pytest.approx(0.9, abs=0.01)


def test_a_rare_class_stays_in_training_and_a_strange_label_counts_as_wrong(cli, tmp_path):
    rows = [*reviews(60, 0), *((f"odd {n}", f"rare{n}") for n in range(20)), ("", "liked")]
    data, out = (
        write_pairs(tmp_path / "a.tsv", [*rows, ("good " * 3000, "liked")]),
        tmp_path / "run",
    )
    said = cli("train", "classify", data, "--steps", 1, "--out", out).err
    for notice in (
        "23 labels",
        "under 5 texts: rare0 (1)",
        "a blank side (line 81)",
        "1 text cut to",
    ):
        assert notice in said
    result = cli("evaluate", out, write_pairs(data, [("good", "LIKED"), ("x", "new")]), "--json")
    assert "training never saw the label of 1 text (new)" in result.err
    assert json.loads(result.out)["by_class"]["new"] == {
        "precision": 0,
        "recall": 0,
        "f1": 0,
        "count": 1,
    }
    assert "Check the labels" in cli("evaluate", out, write_pairs(data, [("x", "new")])).err


def test_sentence_pairs_are_refused(pairs_file, tmp_path):
    with pytest.raises(toushi.InputError, match=r"different labels for .* texts"):
        toushi.train("classify", pairs_file, out=tmp_path / "run", steps=1)


def test_the_report_shows_wrong_labels_as_text(tmp_path, open_page):
    rows = [row for row in reviews(400, 0) if "not" not in row[0]]
    planted = [("it was good", "long")], [("<b> the dull plot", "liked")]
    train, valid = (write_pairs(tmp_path / f"{n}.tsv", rows[n::2] + planted[n]) for n in (0, 1))
    toushi.train("classify", train, valid=valid, out=tmp_path / "run", steps=60, **TINY)
    page = open_page(tmp_path / "run/report.html")
    tables = ("train_suspects", "valid_suspects", "confusions")
    assert [page.locator(f"#{name} td").all_inner_texts()[:3] for name in tables] == [
        [f"0.tsv:{len(rows[::2]) + 1}", "long", "liked"],
        ["<b> the dull plot", "liked", "disliked"],
        ["liked", "disliked", "1"],
    ]
    assert page.locator("#classes tr").count() == 4


def test_the_baseline_copes_with_very_little():
    assert linear.predict([("好", "a"), ("差", "b")], ["很差"]) == ["b"]
    assert linear.find_doubtful_labels([("好", "a"), ("差", "b"), ("!", "b")]) == []


def test_the_inspector_shows_the_word_that_decided(run, tmp_path, open_page):
    text = "I thought the film was dull"
    run.inspect(text, tmp_path / "a.html")
    page = open_page(tmp_path / "a.html")
    effects = [*map(float, page.locator("#evidence small").all_inner_texts())]
    assert page.locator("#evidence span span").all_inner_texts() == text.split()
    whole, without = (
        x.details["probabilities"]["disliked"] for x in run.predictions([[text, text[:-5]]])
    )
    odds = torch.tensor([whole, without], dtype=torch.float64).logit()
    assert max(effects) == effects[-1] == pytest.approx(float(odds[0] - odds[1]), abs=0.06)


def test_a_tagger_of_our_own_cannot_start_a_classifier_nor_the_reverse(run_of, tmp_path):
    for task, other in (("classify", "tag"), ("tag", "classify")):
        with pytest.raises(toushi.InputError, match="no imported BERT"):
            toushi.train(task, run_of(task)[1].train, init=run_of(other)[0].path, out=tmp_path)
