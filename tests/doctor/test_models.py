import copy
import json

import pytest
import students
import torch
from students import VOCABULARY, ByHand, Classifier, OnTorchAttention, OnTorchTransformer

import toushi
from toushi.doctor.conventions import CallOptions
from toushi.doctor.model import examine_model

KINDS = {
    ByHand: "causal",
    OnTorchAttention: "encoder",
    OnTorchTransformer: "seq2seq",
    Classifier: "encoder",
}


def findings(model, kind=None):
    found = toushi.diagnose(model, kind=kind or KINDS[type(model)], vocab_size=VOCABULARY)
    return {finding["code"]: finding["evidence"] for finding in found["findings"]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("style", "fault", "code", "evidence"),
    [
        (ByHand, "mask off by one", "future-leak", ""),
        (ByHand, "mask by multiplying", "future-leak", ""),
        (ByHand, "one layer unmasked", "future-leak", ""),
        (ByHand, "mean over time", "future-leak", ""),
        (OnTorchTransformer, "no target mask", "future-leak", ""),
        (OnTorchAttention, "no padding mask", "padding-leak", ""),
        (OnTorchTransformer, "no memory mask", "padding-leak", "source"),
        (Classifier, "mean of padding", "padding-leak", ""),
        (OnTorchAttention, "length first", "batch-leak", ""),
        (OnTorchAttention, "batch norm", "batch-leak", "training mode"),
        (OnTorchAttention, "no positions", "no-position", ""),
        (ByHand, "spare layer", "dead-parameters", "spare.weight"),
        (ByHand, "detached", "dead-parameters", "blocks.0.qkv.weight"),
        (ByHand, "plain list", "dead-parameters", "parameters() does not list"),
        (ByHand, "mask hides self", "non-finite", ""),
        (OnTorchAttention, "logarithm", "non-finite", "feed.0"),
        (OnTorchAttention, "wrong width", "shape-mismatch", "head (Linear), which got (8, 7, 32)"),
        (ByHand, "transposed", "shape-mismatch", "(8, 50, 7)"),
        (ByHand, "tied unit normals", "bad-initialisation", "first loss"),
        (ByHand, "softmax output", "cannot-overfit", ""),
    ],
)
def test_a_planted_fault_is_found_and_nothing_else(style, fault, code, evidence):
    found = findings(style(fault))
    assert list(found) == [code]
    assert evidence in found[code]


@pytest.mark.parametrize(
    ("style", "fault", "code"),
    [
        (OnTorchTransformer, "source zeroed", "input-ignored"),
        (OnTorchAttention, "positions by row", "no-position"),
        (ByHand, "softmax over queries", "future-leak"),
        (ByHand, "softmax over queries", "softmax-axis"),
        (ByHand, "large weights", "bad-initialisation"),
    ],
)
def test_a_fault_with_several_symptoms_is_found(style, fault, code):
    assert code in findings(style(fault))


@pytest.mark.parametrize("style", KINDS)
def test_a_sound_model_has_no_findings_and_is_left_as_it_was(style):
    model = style()
    before = copy.deepcopy(model.state_dict())
    assert findings(model) == {}
    assert model.training
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


@pytest.mark.slow
def test_gpt2_and_our_own_model_have_no_findings():
    from transformers import GPT2Config, GPT2LMHeadModel

    gpt2 = GPT2LMHeadModel(GPT2Config(vocab_size=VOCABULARY, n_embd=32, n_layer=2, n_head=2))
    assert findings(gpt2, "causal") == {}
    assert findings(toushi.nn.Transformer(VOCABULARY, VOCABULARY, 32, 2, 4, 64), "seq2seq") == {}


def test_python_can_give_the_masks():
    class Masked(ByHand):
        def forward(self, ids, keep):
            return super().forward(ids) * keep

    with pytest.raises(toushi.InputError, match="--masks"):
        findings(Masked(), "causal")
    found = toushi.diagnose(Masked(), kind="causal", vocab_size=VOCABULARY, masks=lambda ids: 1)
    assert found["findings"] == []


def test_nan_on_a_row_of_padding_alone_is_a_note():
    found = toushi.diagnose(Classifier(), kind="encoder", vocab_size=VOCABULARY)
    assert [note["code"] for note in found["notes"]] == ["non-finite"]


def test_the_quick_probes_find_a_leak_and_train_nothing(monkeypatch):
    monkeypatch.delattr("torch.optim.Adam")
    found = examine_model(ByHand("mask off by one"), "causal", 50, CallOptions(), quick=True)
    assert [finding.code for finding in found.findings] == ["future-leak"]
    assert "cannot-overfit" not in found.checked


def test_no_faults_found_lists_only_what_was_checked(cli):
    flags = ["--kind", "causal", "--vocab-size", VOCABULARY]
    verdict = cli("doctor", f"{students.__file__}:ByHand", *flags).out.splitlines()[0]
    assert verdict.startswith("No faults found. Checked for: ")
    assert "future-leak" in verdict
    assert "softmax-axis" in verdict
    assert "padding-leak" not in verdict  # it has no padding


def test_the_command_prints_json_and_exits_with_one(cli):
    flags = ["--kind", "causal", "--vocab-size", VOCABULARY, "--json"]
    result = cli("doctor", f"{students.__file__}:leaky", *flags)
    (finding,) = json.loads(result.out)["findings"]
    assert (result.code, list(finding)) == (1, ["code", "evidence", "fix"])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import nonesuch", "line 1: it fails to import. ModuleNotFoundError"),
        ("def build(:", "SyntaxError"),
        ("def built(): pass", "Did you mean 'built'"),
        ("def build(): return 3", "returns int"),
    ],
)
def test_a_file_that_gives_no_model_is_exit_two(cli, tmp_path, source, cause):
    (tmp_path / "mine.py").write_text(source)
    result = cli("doctor", f"{tmp_path / 'mine.py'}:build", "--kind", "causal", "--vocab-size", 50)
    assert result.code == 2
    assert cause in result.err
