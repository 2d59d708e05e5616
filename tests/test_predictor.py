import pytest
from samples import write_pairs

import toushi
from toushi.messages import Message

APPLES = "我爱吃苹果。"


def test_a_predictor_answers_as_predict_does(trained):
    run, case = trained
    predictor = run.predictor()
    assert isinstance(predictor, toushi.Predictor)
    assert [one.output for one in predictor(case.inputs)] == run.predict(case.inputs)
    assert [one.output for one in predictor(case.inputs[0])] == run.predict(case.inputs[:1])


@pytest.mark.parametrize("task", ["translate", "image-text"])
def test_options_that_do_not_go_together_are_refused_at_once(run_of, task):
    run = run_of(task)[0]
    with pytest.raises(toushi.InputError, match="--n-best 3 needs"):
        run.predictor(beam=2, n_best=3)
    with pytest.raises(toushi.InputError, match="--n-best 3 needs"):
        run.predictor(beam=2).with_options(n_best=3)
    with pytest.raises(toushi.InputError, match="--top-k does not apply"):
        run.predictor().with_options(top_k=3)


def test_a_glossary_is_read_once(translator, tmp_path):
    terms = write_pairs(tmp_path / "terms.tsv", [("苹果", "Fuji")])
    predictor = translator.predictor(glossary=terms)
    terms.unlink()
    assert "Fuji" in predictor(APPLES)[0].output
    assert "Fuji" in predictor.with_options(beam=2, raw=False)(APPLES)[0].output

    others = write_pairs(tmp_path / "others.tsv", [("苹果", "Gala")])
    assert "Gala" in predictor.with_options(glossary=others)(APPLES)[0].output


def test_changed_options_leave_the_first_predictor_alone(translator):
    predictor = translator.predictor()
    assert len(predictor.with_options(n_best=2)(APPLES)[0].n_best) == 2
    assert predictor(APPLES)[0].n_best is None


def test_notices_are_grouped_by_their_code(translator, monkeypatch, caplog):
    def predict(self, model, inputs, options):
        notices = [Message("odd-word", "'{word}' is odd", word=text) for text in inputs]
        return [toushi.Prediction("", "", notices=[notice]) for notice in notices]

    monkeypatch.setattr(translator.task_class, "predict", predict)
    translator.predictor()("abcdefghijklmnopqrstuvwxyz"[number] for number in range(26))
    assert {record.levelname for record in caplog.records} == {"WARNING"}
    assert caplog.messages[19:] == [
        "Input 20: 't' is odd.",
        "And 6 more inputs: 'z' is odd (or similar).",
    ]
