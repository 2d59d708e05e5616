import shutil

import pytest
import safetensors.torch
import torch
from samples import grammar_pairs, interrupt_at, log_of, write_pairs

import toushi
from toushi.nn import LanguageModel, Transformer
from toushi.runs.format import load_weights
from toushi.training import lora

EXACT = {"lora": 2, "device": "cpu", "precision": "fp32"}


def weights_in(path):
    return safetensors.torch.load_file(path / "model.safetensors")


def test_it_changes_nothing_at_first_and_merges_to_the_same_model():
    model, plain = (LanguageModel(9, 8, 1, 2, 8).eval() for _ in range(2))
    before = model(ids := torch.randint(9, (2, 5)))
    lora.attach(model, 2, seed=0, old_rows={})
    assert model(ids).equal(before)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter) * parameter.requires_grad
    load_weights(plain, lora.merge_weights(model))
    torch.testing.assert_close(plain(ids), model(ids))
    assert not plain(ids).allclose(before, atol=0.1)


@pytest.mark.slow
def test_any_task_gets_thin_changes_small_checkpoints_and_an_exact_resume(
    trained, tmp_path, monkeypatch
):
    start, case = trained
    settings = EXACT | {"init": start.path, "steps": 5, "dropout": 0.1}
    whole = toushi.train(start.task, case.test, out=tmp_path / "whole", **settings)
    before, after = weights_in(start.path), weights_in(whole.path)
    matrices = [name for name, x in after.items() if ".layers." in name and x.dim() == 2]
    ranks = [torch.linalg.matrix_rank(after[n] - before[n], atol=1e-5) for n in matrices]
    assert (before.keys(), max(ranks)) == (after.keys(), 2)
    checkpoint = safetensors.torch.load_file(max(whole.path.glob("checkpoint/step-*")))
    assert not any(f"model/{name}" in checkpoint for name in matrices)

    interrupt_at(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        toushi.train(start.task, case.test, out=tmp_path / "broken", **settings)
    assert log_of(toushi.resume(tmp_path / "broken").path) == log_of(whole.path)
    torch.testing.assert_close(weights_in(tmp_path / "broken"), after, atol=0, rtol=0)


@pytest.mark.slow
def test_new_tokens_learn_and_the_run_stands_alone(translator, tmp_path, cli):
    start = shutil.copytree(translator.path, tmp_path / "start")
    data = write_pairs(tmp_path / "a.tsv", [(zh, "Q" + en) for zh, en in grammar_pairs()[:40]])
    run = toushi.train("translate", data, out=tmp_path / "run", init=start, steps=60, **EXACT)
    old = translator.model.output.weight
    assert run.model.output.weight[: len(old)].equal(old)
    refusal = cli(
        "train", "translate", data, "--init", start, "--lora=2", "--out", start, "--overwrite"
    )
    assert "would replace" in refusal.err
    shutil.rmtree(start)
    assert toushi.load(run.path).predict(["我有一只猫。"])[0].startswith("Q")
    assert "changed or gone" in cli("resume", run.path, "--steps", 99).err


def test_a_large_table_trains_only_its_new_rows(monkeypatch):
    monkeypatch.setattr(lora, "MIN_LARGE_TABLE", 1)
    model, plain = (Transformer(9, 9, 8, 1, 2, 8, tie_embeddings="all").eval() for _ in range(2))
    table = model.output.weight.detach().clone()
    names = [f"{side}.embedding.tokens.weight" for side in ("encoder", "decoder")]
    lora.attach(model, 2, seed=0, old_rows=dict.fromkeys([*names, "output.weight"], 7))
    ids = torch.arange(1, 9)[None]
    model(ids, ids).square().sum().backward()
    assert model.output.weight.grad is None
    torch.optim.SGD(model.parameters(), lr=0.001).step()

    load_weights(plain, lora.merge_weights(model))
    torch.testing.assert_close(plain(ids, ids), model(ids, ids), atol=1e-4, rtol=0)
    assert (plain.output.weight != table).any(1).tolist() == [False] * 7 + [True] * 2
    assert model.output.weight.equal(table)


def test_it_needs_a_run_to_start_from(pairs_file, tmp_path):
    with pytest.raises(toushi.InputError, match="give --init"):
        toushi.train("translate", pairs_file, out=tmp_path / "run", lora=8)
