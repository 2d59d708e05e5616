"""One forward pass in plain Python floats, with every number shown. It uses no torch."""

import math
import random
from typing import NamedTuple

from rich.cells import set_cell_size

from toushi.inspection.words import Words

Matrix = list[list[float]]

SOURCE = ["我", "有", "猫"]  # token n of each side has id n
TARGET = ["<s>", "I", "have"]
VOCABULARY = [*TARGET, "cats"]
WIDTH, HEADS, D_FF = 4, 2, 6
D_K = WIDTH // HEADS
TOKENS = {"encoder": SOURCE, "decoder": TARGET}


class Result(NamedTuple):
    values: Matrix
    working: str  # the arithmetic of the first number in the second row


class Trace:
    """`weights` and `values` have the names that `state_dict` and `toushi.record` would give."""

    def __init__(self) -> None:
        self.words = Words("trace")
        self.weights: dict[str, Matrix] = {}
        self.values: dict[str, Matrix] = {}
        self.lines = [self.words["intro"]]
        self._random = random.Random(3)
        self.decode(self.encode())

    def encode(self) -> Matrix:
        x = self.embed("encoder", len(SOURCE))
        x = self.add_and_norm("encoder", "self", x, self.attend("encoder", "self", x, x))
        return self.add_and_norm("encoder", "feed", x, self.feed_forward("encoder", x))

    def decode(self, memory: Matrix) -> None:
        x = self.embed("decoder", len(VOCABULARY))
        x = self.add_and_norm("decoder", "self", x, self.attend("decoder", "self", x, x))
        x = self.add_and_norm("decoder", "cross", x, self.attend("decoder", "cross", x, memory))
        x = self.add_and_norm("decoder", "feed", x, self.feed_forward("decoder", x))
        caption = self.words["logits"].format(tokens=", ".join(VOCABULARY))
        logits = self.show("logits", caption, TARGET, self.linear("output", x, len(VOCABULARY)))
        self.show("probabilities", self.words["chances"], TARGET, softmax(logits))

    def embed(self, stack: str, vocab_size: int) -> Matrix:
        path = f"{stack}.embedding"
        tokens = TOKENS[stack]
        self.lines += ["", f"======== {self.words[stack]}: {' '.join(tokens)}"]

        table = self.draw_weight(f"{path}.tokens", vocab_size, WIDTH)[: len(tokens)]
        scaled = [[value * math.sqrt(WIDTH) for value in row] for row in table]
        working = f"{write_number(table[1][0])} × √{WIDTH}"
        self.show(f"{path}.tokens", self.words["tokens"], tokens, Result(scaled, working))

        speeds = [10000 ** (-i / WIDTH) for i in range(0, WIDTH, 2)]
        waves = [
            [wave(position * speed) for speed in speeds for wave in (math.sin, math.cos)]
            for position in range(len(tokens))
        ]
        working = "sin(1 ÷ 10000^(0/4))"
        self.show(f"{path}.positions.table", self.words["table"], tokens, Result(waves, working))
        return self.show(f"{path}.output", self.words["embedded"], tokens, add(scaled, waves))

    def attend(self, stack: str, kind: str, x: Matrix, memory: Matrix) -> Matrix:
        path = f"{stack}.layers.0.{kind}_attention"
        tokens = TOKENS[stack]
        key_tokens = SOURCE if kind == "cross" else tokens
        is_causal = stack == "decoder" and kind == "self"
        queries = self.project(path, "query", tokens, x)
        keys = self.project(path, "key", key_tokens, memory)
        values = self.project(path, "value", key_tokens, memory)

        joined: Matrix = [[] for _ in x]
        for head in range(HEADS):
            result = score(take_head(queries, head), take_head(keys, head))
            caption = self.words["scores"].format(head=head + 1)
            scores = self.show(f"{path}.scores[{head}]", caption, tokens, result)

            caption = self.words["weights"].format(head=head + 1)
            if is_causal:
                scores = hide_later_keys(scores)
                caption += self.words["masked"]
            weights = self.show(f"{path}.weights[{head}]", caption, tokens, softmax(scores))

            result = multiply(weights, transpose(take_head(values, head)))
            caption = self.words["heads"].format(head=head + 1)
            mixed = self.show(f"{path}.heads[{head}]", caption, tokens, result)
            joined = [left + right for left, right in zip(joined, mixed, strict=True)]
        return self.project(path, "output", tokens, joined)

    def feed_forward(self, stack: str, x: Matrix) -> Matrix:
        path = f"{stack}.layers.0.feed_forward"
        result = relu(self.linear(f"{path}.expand", x, D_FF))
        hidden = self.show(f"{path}.hidden", self.words["hidden"], TOKENS[stack], result)
        result = self.linear(f"{path}.contract", hidden)
        return self.show(f"{path}.output", self.words["contracted"], TOKENS[stack], result)

    def add_and_norm(self, stack: str, sublayer: str, x: Matrix, correction: Matrix) -> Matrix:
        path = f"{stack}.layers.0.{sublayer}_residual"
        total = self.show(f"{path}.sum", self.words["sum"], TOKENS[stack], add(x, correction))
        return self.show(f"{path}.output", self.words["norm"], TOKENS[stack], layer_norm(total))

    def project(self, path: str, name: str, tokens: list[str], x: Matrix) -> Matrix:
        result = self.linear(f"{path}.{name}", x)
        return self.show(f"{path}.{name}", self.words[name], tokens, result)

    def linear(self, path: str, x: Matrix, outputs: int = WIDTH) -> Result:
        return multiply(x, self.draw_weight(path, outputs, len(x[0])))

    def draw_weight(self, path: str, rows: int, columns: int) -> Matrix:
        """Each number has one decimal, so that a reader can check the sums with a pencil."""
        weight = [[self._random.randint(-6, 6) / 10 for _ in range(columns)] for _ in range(rows)]
        self.weights[f"{path}.weight"] = weight
        return weight

    def show(self, name: str, caption: str, tokens: list[str], result: Result) -> Matrix:
        """Add the result to the trace, as a table with a row for each token, and return it."""
        x = result.values
        self.values[name] = x
        self.lines += ["", f"{name}  ({len(x)}, {len(x[0])})", f"  {caption}"]
        for token, row in zip(tokens, x, strict=True):
            numbers = "".join(f"{value:8.3f}" for value in row)
            self.lines.append(f"    {set_cell_size(token, 5)}{numbers}")
        self.lines.append(f"  [{tokens[1]}, 1] = {result.working} = {x[1][0]:.3f}")
        return x


def write_number(value: float) -> str:
    text = f"{round(value, 3):g}"
    return f"({text})" if value < 0 else text


def take_head(x: Matrix, head: int) -> Matrix:
    return [row[head * D_K : (head + 1) * D_K] for row in x]


def transpose(x: Matrix) -> Matrix:
    return [list(column) for column in zip(*x, strict=True)]


def dot(a: list[float], b: list[float]) -> float:
    return sum(x * y for x, y in zip(a, b, strict=True))


def multiply(a: Matrix, b: Matrix) -> Result:
    """Return a bᵀ: the dot product of each row of `a` with each row of `b`."""
    terms = [f"{write_number(x)}×{write_number(y)}" for x, y in zip(a[1], b[0], strict=True)]
    return Result([[dot(left, right) for right in b] for left in a], " + ".join(terms))


def add(a: Matrix, b: Matrix) -> Result:
    rows = zip(a, b, strict=True)
    total = [[x + y for x, y in zip(left, right, strict=True)] for left, right in rows]
    return Result(total, f"{write_number(a[1][0])} + {write_number(b[1][0])}")


def score(queries: Matrix, keys: Matrix) -> Result:
    products = multiply(queries, keys)
    scores = [[value / math.sqrt(D_K) for value in row] for row in products.values]
    return Result(scores, f"({products.working}) ÷ √{D_K}")


def hide_later_keys(scores: Matrix) -> Matrix:
    return [
        [-math.inf if key > query else value for key, value in enumerate(row)]
        for query, row in enumerate(scores)
    ]


def softmax(x: Matrix) -> Result:
    probabilities = [[math.exp(value) / sum(map(math.exp, row)) for value in row] for row in x]
    terms = [f"exp({value:.3f})" for value in x[1]]
    return Result(probabilities, f"{terms[0]} ÷ ({' + '.join(terms)})")


def relu(x: Result) -> Result:
    return Result([[max(0.0, value) for value in row] for row in x.values], f"max(0, {x.working})")


def layer_norm(x: Matrix) -> Result:
    normed = []
    workings = []
    for row in x:
        mean = sum(row) / WIDTH
        deviation = math.sqrt(sum((value - mean) ** 2 for value in row) / WIDTH + 1e-5)
        normed.append([(value - mean) / deviation for value in row])
        workings.append(
            f"({write_number(row[0])} - {write_number(mean)}) ÷ {write_number(deviation)}"
        )
    return Result(normed, workings[1])
