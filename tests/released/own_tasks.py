"""A user's tasks, as they were written for the first release."""

import runpy
from pathlib import Path

import torch

example = runpy.run_path(str(Path(__file__).with_name("sentence_classifier.py")))
Classify = example["Classify"]


class FilterModel(example["Classifier"]):
    """The releases trained a convolution of over three channels with Muon, and others with Adam."""

    def __init__(self, pieces, labels, architecture):
        super().__init__(pieces, labels, architecture)
        self.widen = torch.nn.Conv2d(1, 4, 1)
        self.narrow = torch.nn.Conv2d(4, 1, 1)

    def forward(self, ids):
        real = (ids != 0)[..., None]
        states = self.narrow(self.widen(self.encoder(ids)[:, None]))[:, 0]
        return self.output((states * real).sum(1) / real.sum(1))


class Filters(Classify):
    name = "filters"

    def build_model(self, architecture):
        return FilterModel(len(self.tokenizer), len(self.labels), architecture)
