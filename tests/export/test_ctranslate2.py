import subprocess
import sys

import ctranslate2
import pytest
import sentencepiece
import torch
from samples import LLAMA, TINY, grammar_pairs

import toushi

SOURCES = [source for source, _ in grammar_pairs()[:100]]


def open_export(folder):
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))
    return pieces, ctranslate2.Translator(str(folder), intra_threads=1)


@pytest.mark.parametrize(("quantization", "least"), [("float32", 99), ("int8", 95)])
def test_greedy_outputs_equal_ours(cli, translator, tmp_path, quantization, least):
    flags = ["--format", "ctranslate2", "--quantization", quantization]
    assert cli("export", translator.path, *flags, "--out", tmp_path).code == 0
    pieces, engine = open_export(tmp_path)
    results = engine.translate_batch(pieces.encode(SOURCES, out_type=str), beam_size=1)
    theirs = [pieces.decode(result.hypotheses[0]) for result in results]
    assert sum(map(str.__eq__, theirs, translator.predict(SOURCES, beam=1))) >= least


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"preset": "paper", "encoder_layers": 2, "decoder_layers": 1},
        {"positions": "learned", "activation": "gelu"},
        LLAMA,
        {"kv_heads": 1},
        {"positions": "relative"},
        {"positions": "relative", "kv_heads": 1},
    ],
)
def test_every_variant_gives_the_same_probabilities(pairs_file, tmp_path, options):
    run = toushi.train("translate", pairs_file, out=tmp_path / "run", steps=1, **TINY | options)
    for parameter in run.model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    run.export(tmp_path / "out")
    pieces, engine = open_export(tmp_path / "out")
    source, target = pieces.encode(SOURCES[0]), list(range(4, 12))
    names = run._task.vocabularies().target
    theirs = engine.score_batch([pieces.id_to_piece(source)], [[names[i] for i in target]])[0]
    logits = run.model(torch.tensor([[*source, 3]]), torch.tensor([[2, *target]]))[0]
    logits[:, :3] = -torch.inf
    ours = logits.log_softmax(-1)[range(9), [*target, 3]]
    assert theirs.log_probs == pytest.approx(ours.tolist(), abs=1e-3)
    (best,) = engine.translate_batch(
        [pieces.id_to_piece(source)], beam_size=3, max_decoding_length=4, return_scores=True
    )
    (again,) = engine.score_batch([pieces.id_to_piece(source)], best.hypotheses)
    assert best.scores[0] == pytest.approx(sum(again.log_probs[:4]) / 4, abs=0.02)  # with a cache


def test_the_example_handles_sentences_and_slots_without_toushi(translator, tmp_path, capsys):
    translator.export(tmp_path)
    assert "predict --raw" in capsys.readouterr().err
    sources = [path.read_text("utf-8") for path in tmp_path.rglob("*.py")]
    assert not any("import toushi" in x or "from toushi" in x for x in sources)
    command = [sys.executable, "-X", "utf8", "example.py"]
    output = subprocess.check_output(
        command, cwd=tmp_path, input=" 我有一只猫。我有37只狗。".encode()
    )
    assert output.startswith(b" I have a cat. I have")
    assert output.count(b"37") == 1


def test_what_the_format_cannot_express_is_refused_by_name(pairs_file, tmp_path):
    run = toushi.train(
        "translate", pairs_file, out=tmp_path / "run", steps=1, positions="none", **TINY
    )
    with pytest.raises(toushi.InputError, match="--positions none"):
        run.export(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_language_model_continues_alike(run_of, tmp_path):
    run = run_of("lm")[0]
    run.export(tmp_path)
    command = [sys.executable, "-X", "utf8", "example.py"]
    output = subprocess.check_output(command, cwd=tmp_path, input="我有".encode()).decode()
    assert output.startswith(run.predict(["我有"], temperature=0, max_new_tokens=15)[0])
