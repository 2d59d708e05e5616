import json
from pathlib import Path

import pytest


@pytest.fixture
def doctor(cli, tmp_path):
    """Examines a file of `pasted/`, after some changes to its text."""

    def examined(target, kind, *flags, changes=None):
        name, _, rest = target.partition(":")
        source = (Path(__file__).with_name("pasted") / name).read_text()
        for old, new in (changes or {}).items():
            assert old in source
            source = source.replace(old, new)
        (tmp_path / name).write_text(source)
        flags = ["--kind", kind, "--vocab-size", 50, "--json", *flags]
        result = cli("doctor", f"{tmp_path / name}:{rest}", *flags)
        if result.code == 2:
            return result.err
        found = json.loads(result.out)
        notes = {f"note: {note['code']}": note["evidence"] for note in found["notes"]}
        return {x["code"]: f"{x['evidence']} {x['fix']}" for x in found["findings"]} | notes

    return examined


@pytest.mark.slow
@pytest.mark.parametrize("name", ["GPT", "model", "GPT()"])
def test_a_file_that_trains_neither_trains_nor_saves(doctor, tmp_path, name):
    assert doctor(f"characters.py:{name}", "causal") == {}
    assert not (tmp_path / "weights.pt").exists()


def test_missing_data_matters_only_if_the_model_needs_it(doctor):
    unread = {"model = GPT()": "text = open('no such file').read()"}
    assert doctor("characters.py:GPT", "causal", changes=unread) == {}
    needed = {"n_head = 50, 32, 32, 4": "n_head = 50, 32, 32, 4\nkey = 1 / 0", "64)": "key)"}
    assert "ZeroDivisionError" in doctor("characters.py:GPT", "causal", changes=needed)


def test_an_argument_that_cannot_be_known_is_asked_for(doctor):
    changes = {"__init__(self):": "__init__(self, flavour):"}
    assert 'GPT(flavour=...)"' in doctor("characters.py:GPT", "causal", changes=changes)


MASKED = "outside_masks.py:Transformer", "seq2seq"
TORCHS = "sequence_first.py:Translator", "seq2seq"
WORDS = "word_model.py:WordModel", "causal"
UNNAMED = {"make_src_mask": "real", "make_tgt_mask": "earlier_real"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "changes", "convention"),
    [
        (MASKED, {}, "1 as padding; the masks make_src_mask(src), make_tgt_mask(tgt)."),
        (MASKED, {"PAD = 1": "", "PAD": "49"}, "49 as padding"),
        (MASKED, {"return self.generator(y)": "return y"}, "the masks"),
        (TORCHS, {}, "(length, batch), since"),
        (WORDS, {}, "generate_square_subsequent_mask(src.size(0))"),
    ],
)
def test_sound_code_needs_no_flag(doctor, model, changes, convention):
    found = doctor(*model, changes=changes)
    assert [code for code in found if not code.startswith("note")] == []
    assert convention in found["note: convention"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "changes", "code"),
    [
        (MASKED, {".tril()": ".tril(1)"}, "future-leak"),
        (MASKED, {"src_mask), src_mask)": "src_mask), None)"}, "padding-leak"),
        (TORCHS, {".triu(1)": ".triu(2)"}, "future-leak"),
        (TORCHS, {"tgt_padding, memory_padding\n": "tgt_padding\n"}, "padding-leak"),
        (WORDS, {"x, src_mask)": "x)"}, "future-leak"),
    ],
)
def test_a_fault_is_found_under_any_convention(doctor, model, changes, code):
    assert [x for x in doctor(*model, changes=changes) if not x.startswith("note")] == [code]


@pytest.mark.slow
def test_masks_that_cannot_be_found_are_made_or_given(doctor):
    found = doctor(*MASKED, changes=UNNAMED)
    assert list(found) == ["note: convention"]
    assert "the doctor's own src_mask, tgt_mask" in found["note: convention"]
    assert "--masks real(src) fails" in doctor(*MASKED, "--masks", "real(src)", changes=UNNAMED)
    found = doctor(*MASKED, "--masks", "real(src), earlier_real(tgt)", changes=UNNAMED)
    assert list(found) == ["note: convention"]


@pytest.mark.slow
def test_masks_in_another_order_are_no_fault(doctor):
    swapped = {"return nothing, later,": "return later, nothing,"}
    assert list(doctor(*TORCHS, changes=swapped)) == ["note: convention"]


@pytest.mark.slow
def test_masks_of_no_usual_style_are_asked_for(doctor):
    changes = UNNAMED | {"if mask is not None:": "if len(mask):", "mask == 0": "mask == 2"}
    assert "cannot tell how you make that" in doctor(*MASKED, changes=changes)


def test_an_optional_mask_that_is_not_given_is_no_leak(doctor):
    changes = {"generate_square_subsequent_mask": "later", "x, src_mask)": "x)"}
    assert "note: masks-unknown" in doctor(*WORDS, changes=changes)


@pytest.mark.slow
def test_a_flag_overrules_what_is_found(doctor):
    assert "padding-leak" in doctor(*MASKED, "--pad-id", 0)
    assert doctor(*MASKED, "--pad-id", "none", "--masks", "None, make_tgt_mask(0 * tgt)") == {}
    assert "shape-mismatch" in doctor(*TORCHS, "--layout", "batch-first", "--masks", "create_mask")


def test_too_large_a_vocabulary_is_no_fault_of_the_model(doctor):
    assert "Check --vocab-size" in doctor("word_model.py:WordModel(20, 32, 4, 64)", "causal")


FUSED = "nn.functional.scaled_dot_product_attention(q, k, v, mask, scale=32**-0.5)"
SCORES = "torch.matmul(q, k.transpose(-2, -1)) / math.sqrt(self.d_k)"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "changes"),
    [
        (MASKED, {"sqrt(self.d_k)": "sqrt(self.d_model)"}),
        (MASKED, {SCORES: "(q / torch.tensor([32.0]).sqrt()) @ k.mT"}),
        (MASKED, {SCORES: "32**-0.5 * torch.einsum('bhqd,bhkd->bhqk', q, k)"}),
        (
            MASKED,
            {"(scores.softmax(-1) @ v)": FUSED},
        ),
        (("characters.py:GPT", "causal"), {"q.size(-1) **": "n_embd **"}),
    ],
)
def test_scores_divided_by_the_root_of_the_width_are_found(doctor, model, changes):
    assert (
        "√32, the model's width, but a head's are sums of 8"
        in doctor(*model, changes=changes)["attention-scale"]
    )


@pytest.mark.parametrize(
    "masking",
    [
        "scores.masked_fill(mask.unsqueeze(1) == 0, -1e9)",
        "scores + (~mask[:, None]) * -1e9",
        "torch.where(mask[:, None], scores, -1e9)",
    ],
)
def test_a_mask_with_a_dimension_too_many_is_named(doctor, masking):
    found = doctor(*MASKED, changes={"scores.masked_fill(mask == 0, -1e9)": masking})
    assert "(3, 1, 1, 7, 7) has more dimensions than the 4" in found["shape-mismatch"]
    assert "Remove one unsqueeze" in found["shape-mismatch"]
