"""What models share that choose among labels."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.errors import InputError
from toushi.models.results import Loss


def label_loss(logits: Tensor, targets: Tensor, smoothing: float) -> Loss:
    """Cross-entropy of (answers, labels) against (answers,)."""
    total = F.cross_entropy(logits, targets, label_smoothing=smoothing, reduction="sum")
    return Loss(total, len(targets))


def require_head(labels: Sequence[str], task: str) -> None:
    if not labels:
        raise InputError(
            "This imported model has no head, and needs fine-tuning before it can predict: "
            f"toushi train {task} DATA --init RUN --out NEW_RUN"
        )


def device_of(model: nn.Module) -> torch.device:
    return next(model.parameters()).device
