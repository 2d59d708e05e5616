import pytest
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
