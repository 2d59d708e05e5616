"""A seventh task, from toushi's public names alone: one label for a whole sentence.

    python examples/sentence_classifier.py reviews.tsv runs/reviews "A fine film."

Each line of the file is a sentence, a tab and its label. The task gets the same loop as the
others: budgets, validation, checkpoints, several processes, the report and the doctor.
"""

import json
import random
import sys

import numpy as np
import torch
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

import toushi

MAX_LENGTH = 256


class Classifier(torch.nn.Module):
    def __init__(self, pieces, labels, architecture):
        super().__init__()
        layers, sizes = architecture.encoder_layers, architecture.sizes()
        self.encoder = toushi.nn.Encoder(pieces, n_layers=layers, max_len=MAX_LENGTH, **sizes)
        self.output = torch.nn.Linear(architecture.d_model, labels)

    def forward(self, ids):
        real = (ids != 0)[..., None]
        return self.output((self.encoder(ids) * real).sum(1) / real.sum(1))


class Classify(toushi.Task):
    """Its data is a list of (sentence, label)."""

    name, unit = "classify", "sentence"
    accepts = frozenset({"vocab_size", "encoder_layers", "label_smoothing"})

    def read(self, paths, columns):
        lines = [line for path in paths for line in path.read_text("utf-8-sig").split("\n")]
        rows = [line.split("\t") for line in lines if line.strip()]
        if len(rows) < 2 or any(len(row) != 2 for row in rows):
            raise toushi.InputError("Give two or more lines of a sentence, a tab and a label.")
        return rows

    def split(self, data):
        shuffled, held_out = self.sample(data, len(data)), len(data) // 10 + 1
        return shuffled[held_out:], shuffled[:held_out]

    def sample(self, data, size):
        return random.Random(0).sample(data, min(size, len(data)))

    def fit(self, train, budget):
        sentences, labels = zip(*train, strict=True)
        self.tokenizer = toushi.Tokenizer.learn(sentences, self.settings.vocab_size or 4000)
        self.labels = sorted(set(labels))

    def files(self):
        return self.tokenizer.files() | {"labels.json": json.dumps(self.labels).encode()}

    def restore(self, read):
        self.tokenizer = toushi.Tokenizer(read("tokenizer.model"))
        self.labels = json.loads(read("labels.json"))

    def ids(self, sentences):
        encoded = self.tokenizer.encode([sentence or " " for sentence in sentences])
        return [torch.tensor(ids[:MAX_LENGTH]) for ids in encoded]

    def examples(self, data, *, training):
        sentences, labels = zip(*(row for row in data if row[1] in self.labels), strict=True)
        ids, wanted = self.ids(sentences), torch.tensor([*map(self.labels.index, labels)])

        def batch(rows, generator):
            return pad_sequence([ids[row] for row in rows], batch_first=True), wanted[rows]

        return toushi.Examples(np.array([*map(len, ids)]), batch)

    def plan(self, train, budget):
        shape = toushi.Architecture(d_model=64, n_heads=2, d_ff=128, encoder_layers=2, dropout=0.2)
        recipe = toushi.Recipe(expected_epochs=8, most_epochs=8, batch_size=32, lr=0.004)
        return shape.adjusted(self.settings), recipe

    def build_model(self, architecture):
        return Classifier(len(self.tokenizer), len(self.labels), architecture)

    def loss(self, model, batch, smoothing):
        ids, wanted = batch
        total = F.cross_entropy(model(ids), wanted, label_smoothing=smoothing, reduction="sum")
        return toushi.Loss(total, len(wanted))

    def predict(self, model, inputs, options):
        device = model.output.weight.device
        labels = [self.labels[model(ids[None].to(device)).argmax()] for ids in self.ids(inputs)]
        return [toushi.Prediction(output=label, text=label) for label in labels]

    def evaluate(self, model, data, options):
        found = self.predict(model, [sentence for sentence, _ in data], options)
        right = sum(one.output == label for one, (_, label) in zip(found, data, strict=True))
        return toushi.Scores(len(data), {"accuracy": right / len(data)})


if __name__ == "__main__":
    data, out, *sentences = sys.argv[1:]
    print(*toushi.train(Classify, data, out=out).predict(sentences), sep="\n")
