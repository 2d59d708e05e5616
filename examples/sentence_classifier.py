"""A task of your own, from toushi's public names alone: one label for a whole sentence.

python examples/sentence_classifier.py reviews.tsv runs/reviews "A fine film."
"""

import sys

import numpy as np
import torch
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

import toushi


class Classify(toushi.Task):
    name, unit = "my-classify", "sentence"
    flags = ("columns", "encoder_layers", toushi.Option("pieces", int, "Vocabulary size.", 4000))

    tokenizer: toushi.Saved[toushi.Tokenizer]
    labels: toushi.Saved[list[str]]

    def fit(self, train, budget):
        self.tokenizer = toushi.Tokenizer.learn([text for text, _ in train], self.settings.pieces)
        self.labels = sorted({label for _, label in train})

    def ids(self, texts):  # the answer is read at the first position, which holds the start token
        return [torch.tensor([2, *ids[:255]]) for ids in self.tokenizer.encode(texts)]

    def examples(self, data, *, training):
        texts, labels = zip(*(row for row in data if row[1] in self.labels), strict=True)
        ids, targets = self.ids(texts), torch.tensor([*map(self.labels.index, labels)])
        return toushi.Examples(
            np.array([*map(len, ids)]),
            lambda rows, _: (pad_sequence([ids[r] for r in rows], batch_first=True), targets[rows]),
        )

    def build_model(self, shape):
        body = toushi.nn.Encoder(
            len(self.tokenizer), n_layers=shape.encoder_layers, **shape.sizes()
        )
        return torch.nn.Sequential(body, torch.nn.Linear(shape.d_model, len(self.labels)))

    def loss(self, model, batch, smoothing):
        ids, targets = batch
        return toushi.Loss(F.cross_entropy(model(ids)[:, 0], targets, reduction="sum"), len(ids))

    def predict(self, model, inputs, options):
        logits = (model(ids[None].to(model[1].weight.device))[0, 0] for ids in self.ids(inputs))
        return [toushi.Prediction(label := self.labels[x.argmax()], label) for x in logits]

    def evaluate(self, model, data, options):
        found = self.predict(model, [text for text, _ in data], options)
        right = sum(one.output == label for one, (_, label) in zip(found, data, strict=True))
        return toushi.Scores(len(data), {"accuracy": right / len(data)})


if __name__ == "__main__":
    print(*toushi.train(Classify, sys.argv[1], out=sys.argv[2]).predict(sys.argv[3:]), sep="\n")
