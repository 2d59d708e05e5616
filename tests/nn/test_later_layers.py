import torch

from toushi.nn import FeedForward, Variant


def test_rms_norm_equals_torchs():
    ours, theirs = Variant(rms_norm=True, norm_epsilon=0.1).layer_norm(8), torch.nn.RMSNorm(8, 0.1)
    ours.weight.data = theirs.weight.data = torch.randn(8)
    x = 3 + torch.randn(2, 5, 8)
    torch.testing.assert_close(ours(x), theirs(x))
    assert ours((1000 * x).half()).abs().min() > 0


def test_a_gated_layer_is_swiglu():
    layer = FeedForward(4, 6, variant=Variant(activation="silu", bias=False, gated=True))
    x = torch.randn(2, 3, 4)
    gate = x @ layer.gate.weight.T
    hidden = gate / (1 + (-gate).exp()) * (x @ layer.expand.weight.T)
    torch.testing.assert_close(layer(x), hidden @ layer.contract.weight.T)
