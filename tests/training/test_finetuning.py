import json

import pytest
import torch
from samples import grammar_pairs, tagged_sentences, write_pairs, write_tagged

import toushi

EXACT = {"device": "cpu", "precision": "fp32"}


def test_a_translator_keeps_its_tokenizer_and_learns_to_write_new_pieces(translator, tmp_path):
    data = write_pairs(
        tmp_path / "a.tsv", [(zh, en[:-1] + "!") for zh, en in grammar_pairs()[200:900]]
    )
    run = toushi.train(
        "translate", data, out=tmp_path / "run", init=translator.path, steps=80, **EXACT
    )
    assert run.predict(["我有一只猫。"]) == ["I have a cat!"]
    assert len({(one.path / "tokenizer.model").read_bytes() for one in (run, translator)}) == 1


@pytest.mark.parametrize("freeze", [False, True])
def test_other_labels_get_a_new_head(run_of, tmp_path, freeze):
    renamed = [
        [(w, "plain" if t == "O" else "name") for w, t in s] for s in tagged_sentences(100, 2)
    ]
    data, origin = write_tagged(tmp_path / "a.txt", renamed), run_of("tag")[0].path
    run = toushi.train(
        "tag", data, out=tmp_path / "run", init=origin, freeze=freeze, steps=30, **EXACT
    )
    assert run.predict(["meet may", "we may go"]) == [["plain", "name"], ["plain"] * 3]


@pytest.mark.parametrize(
    ("task", "settings", "cause"),
    [
        ("lm", {}, "is a 'translate' run"),
        ("translate", {"d_model": 64}, "Leave out --d-model"),
        ("translate", {"vocab_size": 500}, "Leave out --vocab-size"),
        ("translate", {"freeze": True}, "--freeze does not apply"),
    ],
)
def test_what_would_change_the_model_is_refused(
    translator, pairs_file, tmp_path, task, settings, cause
):
    with pytest.raises(toushi.InputError, match=cause):
        toushi.train(task, pairs_file, out=tmp_path / "run", init=translator.path, **settings)


@pytest.mark.parametrize("task", ["translate", "lm", "tag", "image-text"])
def test_max_length_is_honoured(run_of, tmp_path, task):
    origin, case = run_of(task)
    toushi.train(task, case.train, out=tmp_path, init=origin.path, steps=1, max_length=300, **EXACT)
    learned = json.loads((tmp_path / "task.json").read_bytes())
    assert learned["context" if task == "lm" else "max_length"] == 300


def test_learned_positions_can_be_cut_but_not_added(pairs_file, tmp_path):
    def train(name, **settings):
        return toushi.train("translate", pairs_file, out=tmp_path / name, steps=1, **settings)

    origin = train("a", positions="learned", max_length=40)
    shorter = train("b", init=origin.path, max_length=30, lr=0)
    tables = [run.model.encoder.embedding.positions.table for run in (origin, shorter)]
    assert torch.equal(tables[0][:30], tables[1])
    with pytest.raises(toushi.InputError, match="has learned 40 positions"):
        train("c", init=origin.path, max_length=50)
