import torch

from toushi.nn import Transformer
from toushi.tasks.translate.learning.natural_gradient import DAMPING, NaturalGradient


def test_a_step_solves_the_kronecker_product_and_gains_what_it_should():
    samples = torch.randn(30, 3, 4) * torch.tensor([1.0, 2, 4, 8])
    weight = torch.zeros(3, 4)
    model = Transformer(5, 5, d_model=4, n_layers=1, n_heads=1, d_ff=4)
    optimizer = NaturalGradient(model, [weight], ([sample] for sample in samples))
    factors = [torch.einsum(sums, samples, samples) for sums in ("nik,njk->ij", "nki,nkj->ij")]
    damped = [x / x.diag().mean() + DAMPING * torch.eye(len(x)) for x in factors]
    gradient = torch.randn(3, 4)
    optimizer.step([gradient * torch.nan], gain=1.0)  # it must be ignored
    optimizer.step([gradient], gain=0.25)
    direction = torch.linalg.solve(torch.kron(*damped), gradient.flatten())
    torch.testing.assert_close(
        weight.flatten(), -0.25 * direction / (direction @ gradient.flatten())
    )
