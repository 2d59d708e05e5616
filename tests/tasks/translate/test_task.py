import json
import random

import pytest
import sacrebleu
from samples import TINY, grammar_pairs, log_of, write_pairs

import toushi
from toushi.data.nearest import nearest_texts
from toushi.tasks.translate.scores import score_translations


@pytest.mark.slow
@pytest.mark.parametrize("direction", [1, -1], ids=["copy", "reverse"])
def test_a_tiny_model_learns_sequences_that_it_has_not_seen(tmp_path, direction):
    generator = random.Random(0)
    sources = [
        " ".join(generator.choices("abcdefgh", k=generator.randint(3, 7))) for _ in range(4000)
    ]
    pairs = [(source, source[::direction]) for source in dict.fromkeys(sources)]
    data = write_pairs(tmp_path / "train.tsv", pairs[100:])
    run = toushi.train(
        "translate", data, out=tmp_path / "run", steps=400, batch_tokens=384, dropout=0, **TINY
    )
    outputs = run.predict([source for source, _ in pairs[:100]])
    assert sum(output == target for output, (_, target) in zip(outputs, pairs, strict=False)) >= 90


def test_scores_are_sacrebleus(translator, tmp_path):
    pairs = [(zh, en.replace("to", "for")) for zh, en in grammar_pairs()[:80]]
    result = translator.evaluate(write_pairs(tmp_path / "test.tsv", pairs))
    outputs, references = translator.predict([zh for zh, _ in pairs]), [[en for _, en in pairs]]
    assert result["count"] == 80
    assert result["metrics"]["bleu"] == sacrebleu.corpus_bleu(outputs, references).score
    assert result["metrics"]["chrf"] == sacrebleu.corpus_chrf(outputs, references).score
    assert "tok:13a" in result["signatures"]["bleu"]


def test_bleu_follows_the_targets_script():
    scores = score_translations(["我今天想喝热水"], ["我今天想喝热茶"])
    assert scores.metrics["bleu"] > 70
    assert "tok:zh" in scores.details["signatures"]["bleu"]


def test_the_baseline_finds_the_most_similar_source():
    texts = ["the dog sleeps", "我有一只猫", "a red house", "他喜欢喝茶"]
    assert nearest_texts(["她喜欢茶", "A red horse", "我有猫", "dogs sleep"], texts) == [3, 2, 1, 0]


def test_one_line_comes_out_for_each_line_in(cli, translator):
    lines = cli("predict", translator.path, stdin="我有一只猫。\n\n  \n鱻\n".encode()).out.split(
        "\n"
    )
    assert lines[:3] == ["I have a cat.", "", ""]
    assert lines[3]
    assert lines[4:] == [""]


def test_n_best_is_ranked_and_starts_with_the_output(cli, translator):
    result = json.loads(
        cli("predict", translator.path, "我爱吃苹果。", "--n-best", 3, "--json").out
    )
    scores = [entry["score"] for entry in result["n_best"]]
    assert len({entry["output"] for entry in result["n_best"]}) == 3
    assert scores == sorted(scores, reverse=True)
    assert result["n_best"][0]["output"] == result["output"] == "I love to eat apples."


def test_a_long_input_is_cut_and_said_so(cli, translator):
    result = cli("predict", translator.path, "我有 " * 500)
    assert result.out.count("\n") == 1
    assert "Input 1: the input was cut" in result.err


def test_the_length_limit_grows_with_the_source_and_is_reported(translator, capsys):
    run = toushi.load(translator.path)
    run.model.output.register_forward_hook(
        lambda _, __, logits: logits.index_fill_(1, logits.new_tensor([3]).long(), -99)
    )
    short, long = run.predict(["猫", "我有一只猫。" * 5], raw=True)
    assert len(long.split()) > len(short.split())
    assert capsys.readouterr().err.count("cut off at its length limit") == 2

    run.predict(["猫"] * 50 + ["我有 " * 500], beam=1, raw=True)
    *named, counted = capsys.readouterr().err.splitlines()
    assert len(named) == 21
    assert named[-1].startswith("Input 51: the input was cut")
    assert counted.startswith("And 31 more inputs: the output was cut off")


def test_a_long_validation_line_is_found_before_step_one(pairs_file, tmp_path, capsys):
    valid = write_pairs(tmp_path / "valid.tsv", [*grammar_pairs()[:9], ("猫 " * 500, "cat")])
    toushi.train("translate", pairs_file, valid=valid, out=tmp_path / "run", steps=1, **TINY)
    before_training = capsys.readouterr().err.partition("step 1")[0]
    assert "longer than 256 tokens (line 10)" in before_training


def test_five_lines_train_under_a_large_ceiling(tmp_path, capsys):
    data = write_pairs(tmp_path / "five.tsv", grammar_pairs()[:5])
    run = toushi.train("translate", data, out=tmp_path / "run", steps=2, vocab_size=8000, **TINY)
    reached = run.model.encoder.embedding.tokens.num_embeddings
    assert f"Vocabulary: {reached} pieces" in capsys.readouterr().err


def test_evaluate_reads_the_columns_that_training_read(tmp_path):
    pairs = grammar_pairs()[:30]
    data = write_pairs(tmp_path / "train.tsv", [("zh", "en"), *pairs])
    swapped = write_pairs(tmp_path / "test.tsv", [("en", "zh"), *(pair[::-1] for pair in pairs)])
    run = toushi.train("translate", data, valid=data, out=tmp_path / "run", steps=1, **TINY)
    assert run.evaluate(swapped)["baselines"]["nearest_source"]["chrf"] == 100


def test_one_evaluation_does_not_change_how_the_next_file_is_read(translator, tmp_path):
    pairs, run = grammar_pairs()[:10], toushi.load(translator.path)
    run.evaluate(write_pairs(tmp_path / "a.tsv", [("en", "zh"), *(p[::-1] for p in pairs)]))
    forwards = write_pairs(tmp_path / "b.tsv", [("zh", "en"), *pairs])
    assert run.evaluate(forwards) == toushi.load(translator.path).evaluate(forwards)


@pytest.mark.slow
def test_steps_size_the_model_for_the_batch_that_is_used(tmp_path):
    data = write_pairs(tmp_path / "a.tsv", grammar_pairs())
    run = toushi.train("translate", data, out=tmp_path / "run", steps=20, **TINY)
    plan_training = json.loads((run.path / "config.json").read_text())["recipe"]["expected_epochs"]
    assert plan_training == pytest.approx(log_of(run.path)[-1]["epoch"], rel=0.15)
