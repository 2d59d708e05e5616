"""One forward pass in plain Python floats, with every number shown. It uses no torch."""

import math
import random
from collections.abc import Iterator, Sequence

from rich.cells import set_cell_size

from toushi.inspection.words import Words

Matrix = list[list[float]]

SOURCE, TARGET = ["我", "有", "猫"], ["<s>", "I", "have"]  # token n of each has id n
VOCABULARY = [*TARGET, "cats"]
WIDTH, HEADS, D_FF = 4, 2, 6
D_K = WIDTH // HEADS


class Trace:
    """`weights` and `values` have the names that `state_dict` and `toushi.record` would give."""

    def __init__(self, lang: str | None = None) -> None:
        self.words, self._random = Words("trace", lang), random.Random(3)
        self.weights: dict[str, Matrix] = {}
        self.values: dict[str, Matrix] = {}
        self.lines = [self.words["intro"]]

        x = self.embed("encoder", SOURCE, len(SOURCE))
        x = self.add_and_norm("encoder.layers.0.self", x, self.attend("encoder", "self", x, x))
        memory = self.add_and_norm("encoder.layers.0.feed", x, self.feed_forward("encoder", x))

        x = self.embed("decoder", TARGET, len(VOCABULARY))
        x = self.add_and_norm("decoder.layers.0.self", x, self.attend("decoder", "self", x, x))
        read = self.attend("decoder", "cross", x, memory)
        x = self.add_and_norm("decoder.layers.0.cross", x, read)
        x = self.add_and_norm("decoder.layers.0.feed", x, self.feed_forward("decoder", x))

        logits, working = self.linear("output", x, len(VOCABULARY))
        self.show("logits", "logits", logits, working, tokens=", ".join(VOCABULARY))
        self.show("probabilities", "chances", *softmax(logits))

    def embed(self, stack: str, tokens: list[str], vocabulary: int) -> Matrix:
        self.labels, path = tokens, f"{stack}.embedding"
        self.lines += ["", f"======== {self.words[stack]}: {' '.join(tokens)}"]
        table = self.new_weight(f"{path}.tokens", vocabulary, WIDTH)[: len(tokens)]
        scaled = [[value * math.sqrt(WIDTH) for value in row] for row in table]
        self.show(f"{path}.tokens", "tokens", scaled, f"{n(table[1][0])} × √{WIDTH}")
        speeds = [10000 ** (-i / WIDTH) for i in range(0, WIDTH, 2)]
        waves = [
            [wave(position * speed) for speed in speeds for wave in (math.sin, math.cos)]
            for position in range(len(tokens))
        ]
        self.show(f"{path}.positions.table", "table", waves, "sin(1 ÷ 10000^(0/4))")
        return self.show(f"{path}.output", "embedded", *add(scaled, waves))

    def attend(self, stack: str, kind: str, x: Matrix, memory: Matrix) -> Matrix:
        path, causal = f"{stack}.layers.0.{kind}_attention", (stack, kind) == ("decoder", "self")
        q = self.show(f"{path}.query", "query", *self.linear(f"{path}.query", x))
        labels, self.labels = self.labels, SOURCE if kind == "cross" else self.labels
        k = self.show(f"{path}.key", "key", *self.linear(f"{path}.key", memory))
        v = self.show(f"{path}.value", "value", *self.linear(f"{path}.value", memory))
        self.labels = labels

        joined: Matrix = [[] for _ in x]
        for head in range(HEADS):
            queries, keys, values = ([row[head * D_K :][:D_K] for row in m] for m in (q, k, v))
            scores = [[dot(query, key) / math.sqrt(D_K) for key in keys] for query in queries]
            working = f"({products(queries[1], keys[0])}) ÷ √{D_K}"
            self.show(f"{path}.scores[{head}]", "scores", scores, working, head=head + 1)

            allowed = [
                [-math.inf if causal and key > query else score for key, score in enumerate(row)]
                for query, row in enumerate(scores)
            ]
            weights, working = softmax(allowed)
            note = self.words["masked"] if causal else ""
            self.show(f"{path}.weights[{head}]", "weights", weights, working, note, head=head + 1)

            columns = list(zip(*values, strict=True))
            mixed = [[dot(row, column) for column in columns] for row in weights]
            working = products(weights[1], columns[0])
            self.show(f"{path}.heads[{head}]", "heads", mixed, working, head=head + 1)
            joined = [left + right for left, right in zip(joined, mixed, strict=True)]
        return self.show(f"{path}.output", "output", *self.linear(f"{path}.output", joined))

    def feed_forward(self, stack: str, x: Matrix) -> Matrix:
        path = f"{stack}.layers.0.feed_forward"
        expanded, working = self.linear(f"{path}.expand", x, D_FF)
        hidden = [[max(0.0, value) for value in row] for row in expanded]
        self.show(f"{path}.hidden", "hidden", hidden, f"max(0, {working})")
        return self.show(f"{path}.output", "contracted", *self.linear(f"{path}.contract", hidden))

    def add_and_norm(self, path: str, x: Matrix, correction: Matrix) -> Matrix:
        total = self.show(f"{path}_residual.sum", "sum", *add(x, correction))
        normed, workings = [], []
        for row in total:
            mean = sum(row) / WIDTH
            deviation = math.sqrt(sum((value - mean) ** 2 for value in row) / WIDTH + 1e-5)
            normed.append([(value - mean) / deviation for value in row])
            workings.append(f"({n(row[0])} - {n(mean)}) ÷ {n(deviation)}")
        return self.show(f"{path}_residual.output", "norm", normed, workings[1])

    def linear(self, path: str, x: Matrix, outputs: int = WIDTH) -> tuple[Matrix, str]:
        weight = self.new_weight(path, outputs, len(x[0]))
        return [[dot(row, column) for column in weight] for row in x], products(x[1], weight[0])

    def new_weight(self, path: str, rows: int, columns: int) -> Matrix:
        """One decimal each, to be kind to a pencil."""
        weight = [[self._random.randint(-6, 6) / 10 for _ in range(columns)] for _ in range(rows)]
        self.weights[f"{path}.weight"] = weight
        return weight

    def show(
        self, name: str, what: str, x: Matrix, working: str, note: str = "", **details: object
    ) -> Matrix:
        """`working` is the arithmetic of the first number in the second row."""
        self.values[name] = x
        self.lines += ["", f"{name}  ({len(x)}, {len(x[0])})"]
        self.lines.append("  " + self.words[what].format(**details) + note)
        for label, row in zip(self.labels, x, strict=True):
            self.lines.append(f"    {set_cell_size(label, 5)}" + "".join(f"{v:8.3f}" for v in row))
        self.lines.append(f"  [{self.labels[1]}, 1] = {working} = {x[1][0]:.3f}")
        return x


def n(value: float) -> str:
    return f"({round(value, 3):g})" if value < 0 else f"{round(value, 3):g}"


def pairs(a: Sequence[float], b: Sequence[float]) -> Iterator[tuple[float, float]]:
    return zip(a, b, strict=True)


def dot(a: Sequence[float], b: Sequence[float]) -> float:
    return sum(x * y for x, y in pairs(a, b))


def products(a: Sequence[float], b: Sequence[float]) -> str:
    return " + ".join(f"{n(x)}×{n(y)}" for x, y in pairs(a, b))


def add(a: Matrix, b: Matrix) -> tuple[Matrix, str]:
    total = [[x + y for x, y in pairs(left, right)] for left, right in zip(a, b, strict=True)]
    return total, f"{n(a[1][0])} + {n(b[1][0])}"


def softmax(x: Matrix) -> tuple[Matrix, str]:
    probabilities = [[math.exp(value) / sum(map(math.exp, row)) for value in row] for row in x]
    terms = [f"exp({value:.3f})" for value in x[1]]
    return probabilities, f"{terms[0]} ÷ ({' + '.join(terms)})"
