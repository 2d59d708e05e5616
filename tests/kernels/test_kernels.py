import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from toushi.kernels.attention import batched_product, fast_attention, softmax
from toushi.kernels.dropout import dropout, own_dropout_seed
from toushi.kernels.linear import Linear, fast_products, product
from toushi.kernels.loss import output_loss
from toushi.training.hardware import fastest_dtype


@pytest.mark.parametrize("rate", [0.001, 0.1, 0.5, 0.9])
def test_dropout_drops_its_share_everywhere_and_keeps_the_mean(rate):
    x = torch.ones(50_001, 8, requires_grad=True)
    y = dropout(x, rate)
    assert_close((y == 0).float().mean(0), torch.full((8,), rate), atol=0.01, rtol=0)
    assert y.mean().item() == pytest.approx(1, abs=0.02)
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("mixed", [False, True])
def test_the_chunked_loss_equals_cross_entropy(smoothing, bias, mixed, monkeypatch):
    monkeypatch.setattr("toushi.kernels.loss._LOGITS_PER_CPU_CHUNK", 64 * 50)
    x, output = torch.randn(150, 16, requires_grad=True), torch.nn.Linear(16, 50, bias)
    targets, inputs = torch.randint(50, (150,)), [x, *output.parameters()]
    with torch.autocast("cpu", enabled=mixed):
        ours = output_loss(x, output, targets, smoothing) / 150
    plain = F.cross_entropy(output(x), targets, label_smoothing=smoothing)
    tolerance = {"atol": 1e-3, "rtol": 1e-3} if mixed else {}
    assert_close(ours, plain, **tolerance)
    assert_close(torch.autograd.grad(ours, inputs), torch.autograd.grad(plain, inputs), **tolerance)


def test_the_chunked_loss_survives_huge_logits():
    x, output, targets = 1e4 * torch.randn(5, 8), torch.nn.Linear(8, 9), torch.arange(5)
    wanted = F.cross_entropy(output(x), targets, reduction="sum")
    assert_close(output_loss(x, output, targets), wanted)


@pytest.mark.parametrize("others", [-200.0, 55.0, 70.0, 200.0])
@pytest.mark.parametrize("target", [-120.0, -39.0, 0.0])
def test_the_chunked_loss_neither_overflows_nor_underflows(target, others):
    x, output = torch.ones(1, 1, requires_grad=True), torch.nn.Linear(1, 3, bias=False)
    output.weight.data = torch.tensor([[target], [others], [others - 1]])
    targets, inputs = torch.tensor([0]), [x, output.weight]
    both = output_loss(x, output, targets), F.cross_entropy(output(x), targets)
    assert_close(*both, atol=1e-4, rtol=1e-5)
    assert_close(*(torch.autograd.grad(y, inputs) for y in both), atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("length", [5, 128])
def test_batched_product_equals_the_plain_one(length):
    a, b = (torch.randn(2, length, 3, 16).bfloat16().transpose(1, 2) for _ in range(2))
    with torch.autocast("cpu"):
        product = batched_product(a, b.mT)
    assert_close(product.float(), a.float() @ b.float().mT, atol=0.01, rtol=0.01)


@pytest.mark.parametrize("length", [1, 15, 16])
def test_softmax_equals_torchs(length):
    x, direction = torch.randn(3, length, requires_grad=True), torch.randn(3, length)
    assert_close(softmax(x), x.softmax(-1))
    assert_close(*(torch.autograd.grad(y, x, direction) for y in (softmax(x), x.softmax(-1))))


@pytest.mark.parametrize("keys", [1, 16, 21])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
@pytest.mark.parametrize("avx2", [False, True])  # padded keys, or the formula in steps
def test_attention_over_few_keys_equals_torchs(keys, dtype, avx2, monkeypatch):
    monkeypatch.setattr("toushi.kernels.attention._HAS_ONLY_AVX2", avx2)
    monkeypatch.setattr("toushi.kernels.attention._MIN_HEADS_FOR_STEPS", 6)
    inputs = [torch.randn(2, 3, n, 8).to(dtype).requires_grad_() for n in (5, keys, keys)]
    hiding = (torch.rand(2, 1, 5, keys) < 0.7).index_fill(3, torch.tensor(0), True)
    tolerance = {"atol": 0.03, "rtol": 0.03} if dtype == torch.bfloat16 else {}
    for mask in (None, hiding):
        both = fast_attention(*inputs, mask, 0.0), F.scaled_dot_product_attention(*inputs, mask)
        assert_close(*both, **tolerance)
        direction = torch.randn_like(both[0])
        assert_close(*(torch.autograd.grad(y, inputs, direction) for y in both), **tolerance)


@pytest.mark.parametrize("moderate", [0.0, 40.0])  # with and without the shift
def test_consistency_adds_the_gradient_of_each_pairs_divergence(moderate, monkeypatch):
    monkeypatch.setattr("toushi.kernels.loss._MODERATE_LOGIT", moderate)
    monkeypatch.setattr("toushi.kernels.loss._LOGITS_PER_CPU_CHUNK", 64 * 50)
    x, output = torch.randn(150, 16, requires_grad=True), torch.nn.Linear(16, 50)
    targets, inputs = torch.randint(50, (75,)).repeat_interleave(2), [x, *output.parameters()]
    plain = F.cross_entropy(output(x), targets, label_smoothing=0.1, reduction="sum")
    own = output(x).log_softmax(-1)
    others = own.detach()[torch.arange(150) ^ 1]
    divergence = F.kl_div(own, others, reduction="sum", log_target=True)
    ours = output_loss(x, output, targets, 0.1, consistency=2.0)
    assert_close(ours, plain)
    wanted = torch.autograd.grad(plain + 2 * divergence, inputs)
    assert_close(torch.autograd.grad(ours, inputs), wanted, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("rate", [0.001, 0.3])
def test_dropout_with_its_own_seed_leaves_torchs_generator_alone(rate):
    def drawn(seed):
        with own_dropout_seed(seed):
            return dropout(torch.ones(10_000), rate)

    before = torch.get_rng_state()
    assert torch.equal(drawn(1), drawn(1)) and not torch.equal(drawn(1), drawn(2))
    assert torch.equal(torch.get_rng_state(), before)


@pytest.fixture
def through_onednn(monkeypatch):
    if not torch.backends.mkldnn.is_available():
        pytest.skip("needs oneDNN")
    monkeypatch.setattr("toushi.kernels.linear._HAS_AVX512", True)
    monkeypatch.setattr("toushi.kernels.linear._IS_AMD", True)
    monkeypatch.setattr("toushi.kernels.linear._MIN_MULTIPLICATIONS", 0)
    with fast_products():
        yield


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("shape", [(16,), (64, 16), (3, 37, 16)])
def test_the_fast_linear_layer_equals_torchs(shape, bias, through_onednn):
    x, layer = torch.randn(shape, requires_grad=True), Linear(16, 50, bias)
    both, inputs = (layer(x), F.linear(x, layer.weight, layer.bias)), [x, *layer.parameters()]
    direction = torch.randn_like(both[0])
    assert_close(*both)
    assert_close(*(torch.autograd.grad(y, inputs, direction) for y in both))
    with torch.inference_mode():
        assert_close(layer(x), both[1])


@pytest.mark.parametrize("columns", [3, 40])
def test_the_fast_product_takes_transposed_matrices(columns, through_onednn):
    a, b = torch.randn(7, 20).T, torch.randn(7, columns)
    assert_close(product(a, b), a @ b)


def test_the_chunked_loss_takes_the_fast_product(through_onednn):
    x, output = torch.randn(70, 16, requires_grad=True), torch.nn.Linear(16, 50)
    targets, inputs = torch.randint(50, (70,)), [x, *output.parameters()]
    both = output_loss(x, output, targets) / 70, F.cross_entropy(output(x), targets)
    assert_close(*both)
    assert_close(*(torch.autograd.grad(y, inputs) for y in both))


def test_a_torch_without_the_private_product_uses_the_public_one(through_onednn, monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    x, layer = torch.randn(64, 16), Linear(16, 50)
    with fast_products():
        assert torch.equal(layer(x), F.linear(x, layer.weight, layer.bias))
        assert torch.equal(product(x, x.T), x @ x.T)


def test_a_torch_without_the_private_test_for_bfloat16_trains_in_float32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True, raising=False)
    assert fastest_dtype(torch.device("cpu")) == torch.bfloat16
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    assert fastest_dtype(torch.device("cpu")) == torch.float32


class CappedOutput(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x).tanh()


@pytest.mark.parametrize("change", ["subclass", "wrapper", "hook"])
def test_an_output_layer_that_does_more_is_called(change):
    x, output = torch.randn(20, 16, requires_grad=True), torch.nn.Linear(16, 50)
    if change == "hook":
        output.register_forward_hook(lambda module, inputs, logits: logits.tanh())
    elif change == "wrapper":
        output = torch.nn.Sequential(output, torch.nn.Tanh())
    else:
        output = CappedOutput(16, 50)
    targets, inputs = torch.randint(50, (10,)).repeat_interleave(2), [x, *output.parameters()]
    plain = F.cross_entropy(output(x), targets, label_smoothing=0.1, reduction="sum")
    own = output(x).log_softmax(-1)
    divergence = F.kl_div(own, own.detach()[torch.arange(20) ^ 1], reduction="sum", log_target=True)
    ours = output_loss(x, output, targets, 0.1, consistency=2.0)
    assert_close(ours, plain)
    wanted = torch.autograd.grad(plain + 2 * divergence, inputs)
    assert_close(torch.autograd.grad(ours, inputs), wanted)
