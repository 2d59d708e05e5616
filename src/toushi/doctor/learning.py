"""Can a module learn at all: its first loss, its gradients, and one batch by heart."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from toushi.console import shorten
from toushi.doctor.graph import walk_graph
from toushi.doctor.subject import LENGTH, Inputs, Subject

ROWS = 8


class BackwardFails(Exception):
    """Autograd could not compute the gradients. The argument is its reason."""


class MemorisationTest:
    """One small batch of random tokens, with an answer that any sound model can memorise."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.inputs = subject.random_inputs(ROWS)
        ids = self.inputs[-1]
        ids[:, 0] = torch.arange(ROWS) % (subject.vocab_size - 1) + 1  # tells the rows apart
        logits = subject(*self.inputs)
        self.choices = logits.size(-1)
        following = torch.cat([ids[:, 1:], subject.replace_tokens(ids[:, -1:])], dim=1)
        self.targets = following[:, :LENGTH]  # a model of one fixed length may have many more
        if subject.kind == "encoder":  # a label for each kind of token, or for each row
            labels = ids[:, :LENGTH] if logits.dim() == 3 else torch.arange(ROWS, device=ids.device)
            self.targets = (labels + 1) % max(self.choices, 2)
        self.chance = math.log(max(self.choices, 2))
        # A model that ignored its input could still learn what each position holds in any row.
        self.goal = 0.35 * min(self.chance, math.log(ROWS))

    def loss(self, inputs: Inputs | None = None, seed: int | None = 0) -> Tensor:
        logits = self.subject(*(inputs or self.inputs), seed=seed)
        logits = logits[:, :LENGTH] if logits.dim() == 3 else logits
        if self.choices == 1:  # one logit, for yes or no
            logits = F.pad(logits, (1, 0))
        return F.cross_entropy(logits.flatten(0, -2), self.targets.flatten())

    def gradients(self, inputs: Inputs | None = None) -> dict[str, Tensor | None]:
        named = {n: p for n, p in self.subject.module.named_parameters() if p.requires_grad}
        if not named:
            return {}
        loss = self.loss(inputs)
        if not loss.requires_grad:
            return dict.fromkeys(named)
        try:
            found = torch.autograd.grad(loss, list(named.values()), allow_unused=True)
        except RuntimeError as error:
            raise BackwardFails(shorten(" ".join(str(error).split()), 300)) from None
        return {n: g if g is None else g.to_dense() for n, g in zip(named, found, strict=True)}

    def list_weights_of_other_outputs(self) -> set[str]:
        outputs = self.subject.list_other_outputs(self.inputs)
        used = {id(getattr(node, "variable", None)) for x in outputs for node in walk_graph(x)}
        return {name for name, x in self.subject.module.named_parameters() if id(x) in used}

    def memorise(self, rate: float, steps: int) -> float:
        """Train until the goal is reached, and return the lowest loss."""
        parameters = [p for p in self.subject.module.parameters() if p.requires_grad]
        first = self.loss()
        lowest = first.item()
        if not parameters or not first.requires_grad:
            return lowest
        optimizer = torch.optim.Adam(parameters, betas=(0.9, 0.98))
        for step in range(steps):
            loss = self.loss(seed=None)
            lowest = min(lowest, loss.item())
            if (lowest < self.goal and step >= 10) or not loss.isfinite():
                break
            optimizer.param_groups[0]["lr"] = rate * min((step + 1) / 10, 1)
            optimizer.zero_grad()
            loss.backward()
            for parameter in parameters:
                parameter.grad = None if parameter.grad is None else parameter.grad.to_dense()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
        return lowest


def activation_sizes(subject: Subject) -> list[tuple[float, str]]:
    """Return the root mean square of each module's hidden states, in the order of the calls."""
    with subject.watch_calls() as (calls, _):
        subject(*subject.random_inputs(3))
    sizes = []
    for call in calls[:-1]:
        if call.output is not None and _is_hidden_state(call.output, subject.lengths):
            size = call.output.cpu().double().square().mean().sqrt().item()
            sizes.append((size, call.module))
    return sizes


def _is_hidden_state(x: Tensor, lengths: tuple[int, ...]) -> bool:
    """A hidden state is a vector for each token. Attention scores have three dimensions too."""
    if not x.requires_grad or x.dim() != 3 or x.size(-1) in lengths:
        return False
    return bool(x.min() != -1e9 and x.min() > torch.finfo(x.dtype).min)  # else it is masked


def find_non_finite_module(subject: Subject, inputs: Inputs) -> str | None:
    """Name the module that first made NaN or infinity, if the logits have any."""
    with subject.watch_calls() as (calls, _):
        if subject(*inputs).isfinite().all():
            return None
    outputs = [(call.output, call.module) for call in calls if call.output is not None]
    # Minus infinity may be just a mask, unless it is something that the weights computed.
    faulty = (m for x, m in outputs if x.isnan().any() or (x.isinf().any() and x.requires_grad))
    return next(faulty, type(subject.module).__name__)
