"""Change a copy of the weights: towards the corrections, and on other text back to the original.

loss = cross-entropy(corrections) + weight × KL(original ‖ copy)(replayed sentences)

The second term is zero until the copy has moved. So, unlike training on the old pairs again, it
adds little noise of its own, and it needs no true translations. For both terms, the gradient at the
logits is the copy's probabilities minus the wanted ones.
"""

import copy
from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor

from toushi.nn import Transformer
from toushi.tasks.translate.learning.examples import ExampleBatch
from toushi.tasks.translate.learning.natural_gradient import NaturalGradient, list_token_tables

# The more steps there have been, the more there is to take back.
FIRST_REPLAY_WEIGHT = 1.75
LAST_REPLAY_WEIGHT = 3.0
STEPS_TO_LAST_WEIGHT = 200
# Replay undoes the noise of a step only slowly. So each step also takes back this share of all the
# change so far. What the corrections need is learned again, and the rest fades.
LAYER_DECAY = 0.003
TOKEN_DECAY = 0.0007  # a token's own weights touch fewer sentences
# Each step is as long as would remove this share of its loss, to first order (Polyak, 1969). So no
# learning rate has to suit the model. Longer steps overshoot, and forget more.
SHARE_OF_LOSS = 0.6


class WeightUpdater:
    def __init__(
        self, original: Transformer, samples: Iterable[ExampleBatch], dtype: torch.dtype
    ) -> None:
        """`samples` are batches of the text on which the model should stay as it is."""
        self.original = original
        self.model = copy.deepcopy(original).requires_grad_(True)
        self._dtype = dtype
        # Gains and biases stay as they are, since they act on every sentence alike.
        self._matrices = [weight for weight in self.model.parameters() if weight.dim() == 2]
        self._originals = [weight for weight in original.parameters() if weight.dim() == 2]
        self._steps = 0
        gradients = self._sample_gradients(samples)
        self._optimizer = NaturalGradient(self.model, self._matrices, gradients)

    @torch.enable_grad()
    def update(self, new: ExampleBatch, replayed: Sequence[ExampleBatch], goals: Tensor) -> Tensor:
        """Take one step, and return the probability that each new token had before it.

        If each has reached its goal, take none: it could undo them, and nothing would notice.
        """
        logits = [self._score_tokens(self.model, rows) for rows in (new, *replayed)]
        log_probs = _log_softmax(logits[0])
        losses = -log_probs.gather(1, new.labels[:, None])[:, 0]
        probabilities = (-losses).exp().cpu()
        if (probabilities >= goals).all():
            return probabilities
        loss = losses.sum()
        errors = [_subtract_labels(log_probs.exp_(), new.labels)]
        share = min(self._steps / STEPS_TO_LAST_WEIGHT, 1)
        weight = FIRST_REPLAY_WEIGHT + share * (LAST_REPLAY_WEIGHT - FIRST_REPLAY_WEIGHT)
        for own_logits, rows in zip(logits[1:], replayed, strict=True):
            divergence, error = self._compare_with_original(own_logits, rows)
            loss += weight * divergence
            errors.append(error.mul_(weight))
        self._optimizer.step(self._backpropagate(logits, errors), SHARE_OF_LOSS * loss.item())
        self._decay_changes()
        self._steps += 1
        return probabilities

    @torch.no_grad()
    def _decay_changes(self) -> None:
        tables = {id(table) for table in list_token_tables(self.model)}
        for weight, original in zip(self._matrices, self._originals, strict=True):
            decay = TOKEN_DECAY if id(weight) in tables else LAYER_DECAY
            weight[: len(original)].lerp_(original, decay)  # a new token has no original

    @torch.no_grad()
    def _compare_with_original(self, logits: Tensor, rows: ExampleBatch) -> tuple[Tensor, Tensor]:
        """Return the KL divergence, and its gradient at the logits."""
        log_probs = _log_softmax(logits)
        wanted = _log_softmax(self._score_tokens(self.original, rows))
        old = slice(wanted.size(1))  # the original never writes a new token
        log_ratios = wanted - log_probs[:, old]
        divergence = torch.dot(wanted.exp_().flatten(), log_ratios.flatten())
        error = log_probs.exp_()
        error[:, old] -= wanted
        return divergence, error

    @torch.enable_grad()
    def _sample_gradients(self, batches: Iterable[ExampleBatch]) -> Iterator[Sequence[Tensor]]:
        """The Fisher information is the gradient's variance, for labels that the model draws."""
        generator = torch.Generator().manual_seed(0)
        for rows in batches:
            logits = self._score_tokens(self.model, rows)
            probabilities = _log_softmax(logits).exp_()
            totals = probabilities.cumsum(-1)
            chances = torch.rand(len(logits), 1, generator=generator).to(totals.device)
            labels = torch.searchsorted(totals, chances * totals[:, -1:])[:, 0]
            errors = _subtract_labels(probabilities, labels) / len(labels) ** 0.5
            yield self._backpropagate([logits], [errors])

    def _score_tokens(self, model: Transformer, rows: ExampleBatch) -> Tensor:
        """Return logits, (tokens, vocabulary)."""
        is_mixed = self._dtype != torch.float32
        with torch.autocast(rows.source.device.type, self._dtype if is_mixed else None, is_mixed):
            mask = model.encoder.mask_for(rows.source)
            x = model.decoder(rows.shifted, model.encoder(rows.source, mask), memory_mask=mask)
            x = x.flatten(0, 1).index_select(0, rows.places)
            return model.output(x)

    def _backpropagate(self, logits: list[Tensor], errors: list[Tensor]) -> Sequence[Tensor]:
        errors = [error.to(x.dtype) for error, x in zip(errors, logits, strict=True)]
        return torch.autograd.grad(logits, self._matrices, errors, materialize_grads=True)


def _log_softmax(logits: Tensor) -> Tensor:
    return logits.detach().log_softmax(-1, dtype=torch.float32)


def _subtract_labels(probabilities: Tensor, labels: Tensor) -> Tensor:
    probabilities[torch.arange(len(labels)), labels] -= 1
    return probabilities
