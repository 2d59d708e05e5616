"""greedy_decode(model, source, max_length)"""

from typing import Any

import torch
from torch import Tensor, nn

from toushi.exercises.grades import END, START
from toushi.exercises.probes.calling import Fault, Probe
from toushi.exercises.probes.formulas import Slips, compare_with_formula
from toushi.exercises.probes.keywords import imitate
from toushi.messages import Message

VOCAB = 10
LOST = 9  # what the model writes once the target is no longer a copy of the source
MAX_CALLS = 50

FIRST_POSITION = Message(
    "homework-first-position",
    "It takes the logits of the first position. The next token is predicted at the last one.",
)
LAST_TOKEN_ONLY = Message(
    "homework-last-token-only",
    "The model is given only the newest token. Give it START and all that is written so far.",
)
NO_STOP = Message("homework-no-stop", "It does not stop when the model writes END.")
KEEPS_START = Message("homework-keeps-start", "The result begins with START. Leave it out.")
KEEPS_END = Message("homework-keeps-end", "The result ends with END. Leave it out.")
NO_LIMIT = Message("homework-no-limit", "It does not stop after max_length tokens.")
OFF_BY_ONE = {
    Message(
        "homework-limit-off-by-one",
        "The limit is off by one: it returns up to max_length {error} tokens. START does not "
        "count, and the last token is dropped only if it is END.",
        error=error,
    ): extra
    for error, extra in {"- 1": -1, "+ 1": 1}.items()
}
SLIPS = (FIRST_POSITION, LAST_TOKEN_ONLY, NO_STOP, KEEPS_START, KEEPS_END, NO_LIMIT, *OFF_BY_ONE)


class CopyingModel(nn.Module):
    """Writes the source again, and then END."""

    def __init__(self) -> None:
        super().__init__()
        self.logits = nn.Parameter(5 * torch.eye(VOCAB))
        self.calls = 0

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        self.calls += 1
        if self.calls > MAX_CALLS:
            never_stops = Message(
                "homework-never-stops", "It never stops. Stop at END, or after max_length tokens."
            )
            raise Fault(never_stops)
        if source.dim() != 2 or target.dim() != 2 or target.is_floating_point():
            wrong_ids = Message(
                "homework-wrong-ids",
                "The model takes the source and the target as whole numbers of the shape "
                "(1, length).",
            )
            raise Fault(wrong_ids)
        ids = target[0].tolist()
        chosen = [_choose_next(source, ids[: position + 1]) for position in range(len(ids))]
        return self.logits[chosen][None]


def _choose_next(source: Tensor, ids: list[int]) -> int:
    whole = [START, *source[0].tolist(), END]
    return whole[len(ids)] if ids == whole[:-1][: len(ids)] else LOST


def formula(slips: Slips, source: Tensor, max_length: int) -> Tensor:
    limit = MAX_CALLS if NO_LIMIT in slips else max_length
    ids = [START]
    for _ in range(limit + sum(OFF_BY_ONE.get(slip, 0) for slip in slips)):
        read = ids[:1] if FIRST_POSITION in slips else ids[-1:] if LAST_TOKEN_ONLY in slips else ids
        chosen = _choose_next(source, read)
        if chosen == END and NO_STOP not in slips:
            ids += [END] * (KEEPS_END in slips)
            break
        ids.append(chosen)
    return torch.tensor(ids if KEEPS_START in slips else ids[1:], dtype=torch.long)


def decode(piece: Any, model: nn.Module, source: Tensor, max_length: int) -> Tensor:
    """Return the ids that the piece writes, whether it gives them as a list or as a tensor."""
    result = piece(model, source, max_length)
    if not isinstance(result, list | tuple | Tensor):
        cause = Message(
            "homework-not-a-list",
            "It returns {kind}, but it must return a list of ids.",
            kind="None" if result is None else type(result).__name__,
        )
        raise Fault(cause)
    return torch.as_tensor(result).flatten().long()


def check(piece: Any, names: dict[str, Any]) -> None:
    setup = Message(
        "homework-copying-model",
        "The model writes the source again, and then END. It can only be called as "
        "model(source, target).",
    )
    make_model = imitate(CopyingModel, names.get("Transformer"))
    probe = Probe(lambda *inputs: decode(piece, make_model(), *inputs), setup)
    sizes = [([3], 3), ([3, 4], 1), ([3, 4], 4), ([3, 4, 5], 3), ([3, 4, 5], 1), ([5, 5, 3, 7], 9)]
    cases = [{"source": torch.tensor([ids]), "max_length": limit} for ids, limit in sizes]
    compare_with_formula(probe, formula, SLIPS, cases)
