"""Why the causal mask: a language model that can see the next word learns only to copy it."""

import torch
from torch import Tensor
from torch.nn import functional as F

from toushi.data.grammar import sentence_pairs
from toushi.devices import manual_seed
from toushi.inspection.words import Words
from toushi.labs.results import Numbers, Results, final_mean, plot_curves
from toushi.labs.toy_task import fit
from toushi.nn import LanguageModel, Variant

BATCH = 48
SAMPLES = 200


class NextWord(torch.nn.Module):
    """A small language model, whose causal mask can be left out."""

    def __init__(self, vocab_size: int, *, masked: bool) -> None:
        super().__init__()
        variant = Variant(norm="pre", positions="rotary")
        self.model = LanguageModel(
            vocab_size,
            d_model=48,
            n_layers=2,
            n_heads=4,
            d_ff=96,
            max_len=16,
            dropout=0,
            variant=variant,
        )
        self.masked = masked

    def forward(self, ids: Tensor) -> Tensor:
        # Given no mask, the decoder makes the causal one.
        mask = None if self.masked else torch.ones(1, 1, ids.size(1), dtype=torch.bool)
        return self.model.output(self.model.decoder(ids, mask=mask))


def run(words: Words, seed: int) -> Results:
    grammar = {english for _, english in sentence_pairs()}
    sentences = [sentence.split() for sentence in sorted(grammar)]
    vocabulary = ["", *sorted({word for sentence in sentences for word in sentence})]
    length = max(map(len, sentences)) + 1  # the blank word starts a sentence, and fills its end
    rows = [["", *sentence, *[""] * (length - len(sentence))] for sentence in sentences]
    ids = torch.tensor([[vocabulary.index(word) for word in row] for row in rows])
    numbers: Numbers = {}
    losses = {}
    for name in ("open", "masked"):
        manual_seed(seed)
        model = NextWord(len(vocabulary), masked=name == "masked")
        losses[name] = _train(model, ids)
        samples = _sample(model, length).tolist()
        texts = [" ".join(vocabulary[word] for word in row if word) for row in samples]
        numbers[f"{name}_loss"] = final_mean(losses[name])
        numbers[f"{name}_valid"] = sum(text in grammar for text in texts) / len(texts)
        numbers[f"{name}_sample"] = " | ".join(text or words["nothing"] for text in texts[:3])
    return numbers, [plot_curves("loss", losses, words)]


def shows_effect(numbers: Numbers) -> bool:
    has_lower_loss = 2 * numbers["open_loss"] < numbers["masked_loss"]
    writes_worse = 2 * numbers["open_valid"] < numbers["masked_valid"]
    return has_lower_loss and writes_worse


def _train(model: NextWord, ids: Tensor) -> list[float]:
    def loss_of_a_batch() -> Tensor:
        batch = ids[torch.randint(len(ids), (BATCH,))]
        return F.cross_entropy(model(batch[:, :-1]).mT, batch[:, 1:])

    return fit(model, loss_of_a_batch, steps=300, rate=0.006, warmup=20, decay=True)


def _sample(model: NextWord, length: int) -> Tensor:
    ids = torch.zeros(SAMPLES, 1, dtype=torch.long)
    for _ in range(length):
        probabilities = model(ids)[:, -1].detach().softmax(-1)
        ids = torch.cat([ids, torch.multinomial(probabilities, 1)], dim=1)
    return ids
