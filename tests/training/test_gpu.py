import pytest
import torch
from samples import TINY, grammar_pairs, write_pairs

import toushi
from toushi.training.trainer import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")


@pytest.mark.parametrize("extra", [{"precision": "bf16"}, {"precision": "fp16"}, {"compile": True}])
def test_a_model_trained_on_the_gpu_translates_alike_on_the_cpu(tmp_path, extra):
    data = write_pairs(tmp_path / "train.tsv", grammar_pairs()[200:])
    settings = TINY | {"device": "cuda"} | extra
    run = toushi.train(
        "translate", data, out=tmp_path / "run", steps=250, batch_tokens=512, **settings
    )
    on_cpu = toushi.load(run.path, device="cpu")
    assert run.predict(["我有一只猫。"]) == on_cpu.predict(["我有一只猫。"]) == ["I have a cat."]


def test_a_step_never_waits_for_the_gpu(pairs_file, tmp_path, monkeypatch):
    update, steps = Trainer.update, []

    def strict_update(self, batches, rate, step):
        torch.cuda.set_sync_debug_mode("error" if step > 1 else "default")
        try:
            return update(self, batches, rate, step)
        finally:
            torch.cuda.set_sync_debug_mode("default")
            steps.append(step)

    monkeypatch.setattr(Trainer, "update", strict_update)
    toushi.train(
        "translate", pairs_file, out=tmp_path / "run", steps=3, device="cuda", precision="bf16"
    )
    assert steps == [1, 2, 3]
