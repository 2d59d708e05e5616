import pytest
import torch

import toushi
from toushi.training.optimizers import ROUNDS, Muon, build_optimizers, orthogonalise


@pytest.mark.parametrize("shape", [(3, 16, 48), (3, 48, 16), (3, 16, 28)])
def test_orthogonalising_keeps_the_directions_and_evens_their_sizes(shape):
    matrices = torch.randn(shape)
    u, _, vh = torch.linalg.svd(matrices, full_matrices=False)
    in_the_same_basis = u.mT @ orthogonalise(matrices) @ vh.mT
    torch.testing.assert_close(
        in_the_same_basis, torch.eye(16).expand(3, -1, -1), atol=0.03, rtol=0
    )


@pytest.mark.parametrize("rank", [0, 1, 8, 32])
def test_orthogonalising_applies_the_polynomials_to_the_singular_values(rank):
    matrices = torch.randn(2, 32, rank) * torch.logspace(0, -4, rank) @ torch.randn(2, rank, 96)
    u, values, vh = torch.linalg.svd(matrices.double(), full_matrices=False)
    values = values / (1.02**0.5 * values.norm(4, dim=1, keepdim=True)).clamp(min=1e-7)
    for a, b, c in ROUNDS:
        values = a * values + b * values**3 + c * values**5
    wanted = (u * values[:, None] @ vh).float()
    torch.testing.assert_close(orthogonalise(matrices), wanted, atol=1e-3, rtol=0)


def test_muon_follows_torchs():
    ours = [torch.randn(shape, requires_grad=True) for shape in [(8, 24), (24, 8), (8, 24)]]
    theirs = [matrix.detach().clone().requires_grad_() for matrix in ours]
    exact = {"ns_coefficients": (15 / 8, -10 / 8, 3 / 8), "ns_steps": 12}  # slow, but it converges
    optimizers = [
        Muon(ours, 0.1, 0.1, torch.float32),
        torch.optim.Muon(theirs, 0.1, 0.1, adjust_lr_fn="match_rms_adamw", **exact),
    ]
    for _ in range(4):
        for our, their in zip(ours, theirs, strict=True):
            our.grad = torch.randn_like(our)
            their.grad = our.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=0.01, rtol=0)  # torch's works in bfloat16


def test_the_warmup_scheduler_sets_the_papers_rate_from_step_one():
    optimizer = torch.optim.Adam([torch.zeros(1, requires_grad=True)], lr=123.0)
    scheduler = toushi.WarmupScheduler(optimizer, d_model=64, warmup_steps=4)
    rates = []
    for _ in range(16):
        rates.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    assert [rates[0], rates[3], rates[15]] == pytest.approx([1 / 64, 1 / 16, 1 / 32])


def test_a_new_head_and_the_embeddings_have_rates_of_their_own():
    model = toushi.nn.LanguageModel(9, 8, 1, 2, 8)
    recipe = toushi.Recipe(1, 1, embedding_rate=2.0, head_rate=20.0)
    adam, _ = build_optimizers(model, recipe, torch.float32)
    rates = {p: group["rate_multiple"] for group in adam.param_groups for p in group["params"]}
    assert rates[model.output.weight] == rates[model.output.bias] == 20
    assert rates[model.decoder.embedding.tokens.weight] == 2
    assert rates[model.decoder.layers[0].self_residual.norm.weight] == 1
