"""The checks, in this process. test_commands.py starts the real workers."""

import ast
import re
from pathlib import Path

import pytest

import toushi
from toushi.exercises.grades import PIECES, Grade
from toushi.exercises.grading import grade_piece

SOLUTIONS = {x.stem: x.read_text("utf-8") for x in Path(__file__).parent.glob("solutions/*.py")}

SCALE = " / math.sqrt(query.size(-1))"
FILL = 'scores.masked_fill(~mask, float("-inf"))'
WEIGHTS = "scores.softmax(dim=-1)"
RESHAPE = ".reshape(len(x), 2, x.size(1), -1)"
# For each piece: the right text in solutions/plain.py, the slip, and words that the hint must have
SLIPS = {
    "attention": [
        (SCALE, "", "No scaling"),
        (SCALE, " / query.size(-1)", "divided by d_k"),
        (SCALE, " * math.sqrt(query.size(-1))", "multiplied"),
        (SCALE, " / math.sqrt(query.size(1) * query.size(3))", "sqrt(d_model)"),
        (SCALE, " / math.sqrt(key.size(-2))", "number of keys"),
        (WEIGHTS, "scores.softmax(dim=2)", "wrong axis, dim=-2"),
        (WEIGHTS, "scores.softmax(dim=1)", "wrong axis, dim=1"),
        (WEIGHTS, "scores.softmax(dim=0)", "wrong axis, dim=0"),
        (WEIGHTS, "scores.clamp(min=-1e9)", "softmax is missing"),
        ("~mask", "mask", "inverted"),
        (FILL, "scores.masked_fill(mask, -1e9)", "inverted"),
        (f"scores = {FILL}", FILL, "no effect"),
        (FILL, "scores.masked_fill(~mask, 1e-9)", "set to about 0"),
        (FILL, "scores * mask", "set to about 0"),
        (FILL, "scores + (1 - mask.float()) * -math.inf", "NaN"),
        (f"scores = {FILL}", "return scores.softmax(-1) * mask @ value", "after the softmax"),
        (WEIGHTS, WEIGHTS + ".detach()", "gradient does not flow"),
        ("key.transpose(-2, -1)", "key.transpose(0, 1) @ torch.ones(9)", "Line 13 fails"),
        ("return weights @ value", "weights @ value", "returns None"),
        ("return weights @ value", "return torch.zeros_like(query)", "wrong values"),
    ],
    "causal_mask": [
        (".tril()", ".triu(1)", "mask is inverted"),
        (".tril()", ".triu()", "transposed"),
        (".tril()", ".tril(1)", "off by one: each position sees the next"),
        (".tril()", ".tril(-1)", "off by one: a position must also see itself"),
        (".tril()", "", "whole future"),
        (", dtype=torch.bool", "", ".to(torch.bool)"),
        (".tril()", ".tril()[None]", "shape (1, 1, 1)"),
    ],
    "split_heads": [
        ("length, n_heads, -1).transpose(1, 2)", "n_heads, length, -1)", "mixes the positions"),
        ("n_heads, -1).transpose(1, 2)", "n_heads, -1)", "without a transpose"),
        ("n_heads, -1).transpose(1, 2)", "-1, n_heads).permute(0, 3, 1, 2)", "in turn"),
    ],
    "layer_norm": [
        (", unbiased=False", "", "unbiased"),
        ("(-1, keepdim", "(1, keepdim", "wrong axis, dim=1"),
        ("(-1, keepdim", "(0, keepdim", "wrong axis, dim=0"),
        ("(-1, keepdim", "((1, 2), keepdim", "wrong axis, dim=(1, 2)"),
        ("(-1, keepdim", "(None, keepdim", "wrong axis, dim=None"),
        ("(x - mean)", "x", "not subtracted"),
        ("torch.sqrt(variance + eps)", "(variance + eps)", "divides by the variance"),
        ("torch.sqrt(variance + eps)", "(variance.sqrt() + eps)", "after the square root"),
        ("variance + eps", "variance", "eps has no effect"),
        (" * weight", "", "not multiplied"),
        (" + bias", "", "bias is not added"),
        ("(x - mean)", "x.sub_(mean)", "changes its argument x"),
    ],
    "padding_mask": [
        ("ids != PAD", "ids == PAD", "inverted"),
        ("PAD).unsqueeze(1)", "PAD).unsqueeze(2)", "wrong place"),
        ("ids != PAD", "ids > END", "wrong values"),
        ("(ids != PAD)", "(ids.float() & ids.float())", "fails with"),
    ],
    "positional_encoding": [
        ("angles.sin(), angles.cos()", "angles.cos(), angles.sin()", "swapped"),
        ("return table", "return torch.cat([angles.sin(), angles.cos()], 1)", "take turns"),
        ("arange(length)", "arange(1, length + 1)", "start at 1"),
        ("arange(0, d_model, 2)", "arange(d_model // 2)", "is i / d_model"),
        ("2) / d_model", "2) * 2 / d_model", "twice too large"),
        ("angles.cos()", "(angles / 10000 ** (1 / d_model)).cos()", "must share one"),
        ("positions / 10000", "positions * 10000", "multiplied"),
    ],
    "MultiHeadAttention": [
        ("attention(q, k,", "attention(q * q.size(-1) ** 0.5, k,", "No scaling"),
        ("attention(q, k,", "attention(q / self.n_heads**0.5, k,", "sqrt(d_model)"),
        ("v, mask)", "v, None if mask is None else ~mask)", "inverted"),
        ("v, mask)", "v)", "no effect"),
        ("mask = mask.unsqueeze(1)", "pass", "no axis for the heads"),
        ("heads.transpose(1, 2)", "heads", "merged without a transpose"),
        ("self.n_heads = n_heads", "self.n_heads = 1", "one wide head"),
        ("self.n_heads = n_heads", "self.n_heads = 2", "Line"),
        ("w_o = nn.Linear(d_model, d_model)", "w_o = LayerNorm(d_model)", "norm inside"),
        ("self.w_v(value)", "self.w_v(key)", "made from key"),
        ("self.w_k(key)", "self.w_q(key)", "only 192"),
        ("return self.w_o(", "return (", "only 192"),
        ("return self.w_o(", "return F.dropout(", "different results"),
        ("return self.w_o(", "return query\n        (", "input unchanged"),
    ],
    "FeedForward": [
        ("F.relu(self.up(x))", "self.up(x)", "no ReLU"),
        ("self.down(F.relu(self.up(x)))", "self.down(self.up(x).relu()).relu()", "ReLU after"),
        ("return self.down", "return x + self.down", "adds x"),
        ("self.up = ", "d_ff = 4 * d_model\n        self.up = ", "argument d_ff"),
        ("= nn.Linear(d_ff, d_model)", "= nn.Linear(d_ff, d_model).forward", "nn.Parameter"),
        ("self.down(F.relu(self.up(x)))", "x", "input unchanged"),
    ],
    "EncoderLayer": [
        ("x + self.attend", "self.attend", "residual connection is missing"),
        ("h + self.feed", "self.feed", "residual connection is missing"),
        ("h + self.feed", "x + self.feed", "one after another"),
        ("self.feed(h)", "self.feed(x)", "one after another"),
        (" + self.feed(h)", "", "No feed-forward"),
        ("self.attend(x, x, x, mask)", "attention(x, x, x, mask)", "No self-attention"),
        ("self.norm1(", "(", "norm is missing"),
        ("self.norm2(", "self.norm1(", "share one"),
        ("self.norm2(h + self.feed(h))", "h + self.norm2(self.feed(h))", "wrong place"),
        ("x, x, mask)", "x, x)", "mask hides nothing"),
        ("x, x, mask)", "x, x, ~mask)", "inverted"),
        ("h = self.norm1(x + ", "h = self.norm1(x.add_(1) + ", "changes its argument x"),
        ("self.norm2(h + self.feed(h))", "self.norm2(h.add_(self.feed(h)))", "backward()"),
        ("self.norm2(h + self.feed(h))", "x", "input unchanged"),
    ],
    "DecoderLayer": [
        ("h + self.cross", "self.cross", "residual connection is missing"),
        ("self.cross(h,", "self.cross(x,", "one after another"),
        ("self.cross(h,", "self.attend(h,", "Cross-attention"),
        ("h, memory, memory,", "memory, h, h,", "Cross-attention"),
        ("h, memory, memory,", "h, memory, h,", "Cross-attention"),
        ("h, memory, memory,", "h, h, memory,", "query, key and value"),
        ("memory, memory_mask))", "memory))", "memory_mask hides nothing"),
        ("memory, memory_mask))", "memory, ~memory_mask))", "inverted"),
        ("memory, mask, memory_mask)", "memory, memory_mask, mask)", "not swapped"),
        ("self.norm3(", "self.norm2(", "share one"),
    ],
    "Transformer": [
        ("self.output(x)", "self.output(x).softmax(-1)", "probabilities"),
        ("padding_mask(source)", "~padding_mask(source)", "inverted"),
        ("= causal_mask(", "= ~causal_mask(", "inverted"),
        (".unsqueeze(0)", ".unsqueeze(0).mT", "transposed"),
        ("causal_mask(target.size(1))", "causal_mask(target.size(1)).tril(-1)", "off by one"),
        ("causal_mask(target.size(1))", "causal_mask(target.size(1) + 1)[1:, :-1]", "off by one"),
        ("memory, target_mask,", "memory, None,", "whole future"),
        (".unsqueeze(0)", "", "axis for the batch"),
        ("layer(memory, source_mask)", "layer(memory, None)", "Padding at the end"),
        ("target_mask, source_mask)", "target_mask, None)", "Padding at the end"),
        ("(memory, source_mask)", "(memory, source_mask & target_mask)", "hides real tokens"),
        ("layer(x, memory,", "layer(x, memory * 0,", "do not depend on the source"),
        (" + positional_encoding(source.size(1), self.d_model)", "", "tokens in source"),
        ("positional_encoding(target.size(1)", "positional_encoding(1", "tokens in target"),
        (
            "[EncoderLayer(*sizes) for _ in range(n_layers)]",
            "[EncoderLayer(*sizes)] * 2",
            "n_layers",
        ),
        ("layer(x, memory,", "layer(x, memory := memory + 1,", "different memories"),
        ("nn.ModuleList([Decoder", "([Decoder", "nn.ModuleList"),
        ("Embedding(target_vocab", "Embedding(source_vocab", "IndexError"),
        ("Embedding(source_vocab", "Embedding(target_vocab", "IndexError"),
        ("self.output(x)", "self.output(x + x.mean(0))", "in a batch"),
        ("self.output(x)", "self.output(x * 0)", "must depend on the target"),
    ],
    "translation_loss": [
        ("target[:, :-1], target[:, 1:]", "target, target", "not shifted"),
        ("target[:, 1:]", "target[:, :-1]", "not shifted"),
        ("target[:, :-1]", "target[:, 1:]", "not shifted"),
        ("read, answers =", "answers, read =", "wrong way"),
        (", ignore_index=PAD", "", "includes padding"),
        ("index=PAD)", 'index=PAD, reduction="none").mean()', "all positions"),
        ("index=PAD)", 'index=PAD, reduction="sum")', "the sum over"),
        ("logits.flatten", "logits.softmax(-1).flatten", "twice"),
        ("cross_entropy(logits.", "nll_loss(logits.log_softmax(1).", "wrong axis"),
        ("return F.cross", "return -F.cross", "sign"),
        ("index=PAD)", "index=PAD).item()", "returns float"),
        ("index=PAD)", "index=PAD).detach()", "gradient does not flow"),
    ],
    "greedy_decode": [
        ("[0, -1]", "[0, 0]", "first position"),
        ("tensor([ids])", "tensor([ids[-1:]])", "only the newest"),
        ("chosen == END", "False", "does not stop when"),
        ("return ids[1:]", "return ids", "begins with START"),
        ("break", "return ids[1:] + [END]", "ends with END"),
        ("for _ in range(max_length)", "while True", "after max_length"),
        ("range(max_length)", "range(max_length - 1)", "off by one"),
        ("range(max_length)", "range(max_length + 1)", "off by one"),
        ("for _ in range(max_length)", "while ids.append(3) is None", "never stops"),
        ("tensor([ids])", "tensor(ids)", "(1, length)"),
        ("return ids[1:]", "return []", "ids that the model writes"),
    ],
}
# The same slips, where solutions/einsum.py writes attention and the norm out inside a class
SLIPS_INSIDE = {
    "MultiHeadAttention": [
        (" / q.shape[-1] ** 0.5", "", "No scaling"),
        ("softmax(s, 3)", "softmax(s, 2)", "wrong axis"),
        ("softmax(s, 3)", "softmax(s, 1)", "wrong axis"),
        ("s, -1e9", "-1e9, s", "inverted"),
        ('bhle", x, self.fused[:, i])', 'blhe", x, self.fused[:, i])' + RESHAPE, "split without"),
    ],
    "EncoderLayer": [
        (" / q.shape[-1] ** 0.5", "", "No scaling"),
        ("s.softmax(3)", "s.softmax(2)", "wrong axis"),
        (".reshape(*x.shape[:2], self.h, -1).transpose(1, 2)", RESHAPE, "split without"),
        ("@ v).transpose(1, 2)", "@ v)", "merged without"),
        ("== 0, -1e9", "== 1, -1e9", "inverted"),
        (", correction=0", "", "unbiased"),
    ],
    "DecoderLayer": [(", correction=0", "", "unbiased")],
    "Transformer": [
        (".triu(1) == 0", ".triu(2) == 0", "off by one"),
        (".triu(1) == 0", ".triu(1) == 9", "whole future"),
    ],
}  # fmt: skip


def plant(solution, piece, right, wrong):
    """Return the solution with a slip in one piece, or else in a helper of that piece."""
    text = SOLUTIONS[solution]
    start, end = re.search(rf"^(def|class) {piece}\(.*?(\n\n\n|\Z)", text, re.M | re.S).span()
    if right not in text[start:end]:
        assert text.count(right) == 1
        return text.replace(right, wrong)
    return text[:start] + text[start:end].replace(right, wrong) + text[end:]


@pytest.fixture
def grade(tmp_path):
    def graded(text, pieces=PIECES):
        (path := tmp_path / "homework.py").write_text(text, "utf-8")
        exec(compile(text, path, "exec"), names := {"__name__": "homework"})
        grades = {}
        for name in pieces:
            grades[name] = grade_piece(name, names, grades)
        return grades

    return graded


def list_unpassed(grades):
    return {name: grade.hint for name, grade in grades.items() if grade.status != "passed"}


def name_cases(solution, table):
    return [
        pytest.param(solution, piece, *slip, id=f"{solution}-{piece}-{number}")
        for piece, slips in table.items()
        for number, slip in enumerate(slips)
    ]


@pytest.mark.parametrize("solution", ["plain", "einsum", "tutorial"])
def test_differently_written_solutions_pass(grade, solution):
    assert grade(SOLUTIONS[solution]) == dict.fromkeys(PIECES, Grade("passed"))


@pytest.mark.parametrize(
    ("solution", "piece", "right", "wrong", "words"),
    name_cases("plain", SLIPS) + name_cases("einsum", SLIPS_INSIDE),
)
def test_a_planted_slip_is_named(grade, solution, piece, right, wrong, words):
    status, hint = grade(plant(solution, piece, right, wrong), [piece])[piece]
    cause, _, example = hint.partition("The smallest input that fails:\n")
    assert status == "failed"
    assert words in cause
    assert " = " in example


def test_two_slips_in_one_piece_are_both_named(grade):
    text = SOLUTIONS["plain"].replace(SCALE, "").replace("~mask", "mask")
    first, second, *_ = grade(text, ["attention"])["attention"].hint.splitlines()
    assert first.startswith("No scaling") and second.startswith("The mask is inverted")


def test_the_example_is_small_and_a_student_can_repeat_it(grade):
    text = plant("plain", "attention", SCALE, "")
    _, _, *arguments, expected, got = grade(text, ["attention"])["attention"].hint.splitlines()
    for source, shown in [(SOLUTIONS["plain"], expected), (text, got)]:
        exec("\n".join([source, *map(str.strip, arguments)]), names := {})
        result = names["attention"](names["query"], names["key"], names["value"])
        assert names["key"].shape == (1, 1, 2, 2)
        assert result[0, 0, 0].tolist() == pytest.approx(eval(shown[9:])[0][0][0], abs=1e-4)


@pytest.mark.parametrize("kept", list(PIECES)[6:11])
def test_a_piece_passes_though_all_that_it_uses_is_wrong(grade, kept):
    wrong = [piece for piece in list(PIECES)[:10] if piece != kept]
    nodes = {x.name: x for x in ast.parse(SOLUTIONS["plain"]).body if hasattr(x, "name")}
    lines = SOLUTIONS["plain"].splitlines()
    for piece in wrong:
        lines[nodes[piece].end_lineno - 1] = lines[nodes[piece].end_lineno - 1].replace(
            "return ", "return 0 * "
        )
    grades = grade("\n".join(lines), list(PIECES)[: list(PIECES).index(kept) + 1])
    assert [name for name in grades if grades[name].status == "passed"] == [kept]


def test_a_slip_is_not_blamed_on_pieces_that_unpack_the_weights_or_pass_a_dropout(grade):
    text = plant("tutorial", "attention", " / math.sqrt(key.shape[-1])", "")
    text = text.replace("self.fc(torch.cat(outputs, dim=-1))", "torch.cat(outputs, dim=-1)")
    grades = grade(text, ["attention", "MultiHeadAttention", "DecoderLayer"])
    assert list(list_unpassed(grades)) == ["attention", "MultiHeadAttention"]
    assert "four projections" in grades["MultiHeadAttention"].hint


def test_a_piece_that_makes_up_for_anothers_slip_passes(grade):
    text = SOLUTIONS["plain"].replace(SCALE, "").replace("(q, k,", "(q / q.size(-1) ** 0.5, k,")
    assert list(list_unpassed(grade(text, ["attention", "MultiHeadAttention"]))) == ["attention"]


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_every_piece_of_the_skeleton_is_missing(grade, lang):
    text = (Path(toushi.__file__).parent / f"exercises/skeletons/{lang}.txt").read_text("utf-8")
    for status, hint in grade(text).values():
        line = text.splitlines()[int(re.search(r"line (\d+)", hint)[1]) - 1]
        assert (status, line.strip()) == ("missing", "raise NotImplementedError")


def test_an_empty_or_absent_piece_is_missing(grade):
    text = 'def attention(q, k, v, mask=None): ...\ndef causal_mask(n):\n    """Later."""\n    pass'
    assert {status for status, _ in grade(text).values()} == {"missing"}


@pytest.mark.parametrize("wrong", [None, "MultiHeadAttention", "EncoderLayer"])
def test_renamed_arguments_may_be_passed_by_their_names(grade, wrong):
    text = SOLUTIONS["plain"]
    for old, new in [
        (
            "cross(h, memory, memory, memory_mask)",
            "cross(h, key=memory, value=memory, mask=memory_mask)",
        ),
        ("layer(memory, source_mask)", "layer(memory, mask=source_mask)"),
        ("MultiHeadAttention(d_model, n_heads)", "MultiHeadAttention(d_model, n_heads=n_heads)"),
        ("model(source, read)", "model(source=source, target=read)"),
        ("model(source, torch", "model(source, target=torch"),
    ]:
        assert old in text
        text = text.replace(old, new)
    text = re.sub(r"\b(key|value|mask|n_heads|source|target)\b", r"my_\1", text)
    if wrong:
        last_line = {
            "MultiHeadAttention": "self.w_o(heads",
            "EncoderLayer": "self.norm2(h + self.feed",
        }
        text = text.replace(last_line[wrong], "0 * " + last_line[wrong])
    assert list(list_unpassed(grade(text))) == ([wrong] if wrong else [])


@pytest.mark.parametrize("layers", ["[self.feed]", '{"feed": self.feed}'])
def test_layers_in_a_plain_collection_are_named_though_they_have_dropout(grade, layers):
    key = 0 if layers.startswith("[") else '"feed"'
    made = layers.replace("self.feed", "nn.Sequential(FeedForward(d_model, d_ff), nn.Dropout())")
    text = plant("plain", "EncoderLayer", "FeedForward(d_model, d_ff)", made)
    text = text.replace("self.norm2(h + self.feed(h))", f"self.norm2(h + self.feed[{key}](h))")
    assert "nn.ModuleList" in grade(text, ["EncoderLayer"])["EncoderLayer"].hint


def test_the_loss_may_ask_the_model_for_its_vocabulary(grade):
    text = plant(
        "plain", "translation_loss", "flatten(0, 1)", "view(-1, model.output.out_features)"
    )
    assert not list_unpassed(grade(text, ["translation_loss"]))
