"""Judge a model on the validation data: during training, and once more at its end."""

import math
from typing import NamedTuple

import torch
from torch import nn

from toushi.models.outputs import Metrics, Scores
from toushi.tasks import settings_for
from toushi.tasks.base import overrides
from toushi.training.baselines import score_baselines
from toushi.training.job import Job, TrainingState
from toushi.training.splits import Splits


class Validation(NamedTuple):
    loss: float
    score: float | None  # only under --keep-best score; higher is better

    @property
    def rank(self) -> float:
        """The weights of the lowest rank are kept."""
        return self.loss if self.score is None else -self.score

    def to_log_row(self) -> dict[str, float]:
        if self.score is None:
            return {"valid_loss": self.loss}
        return {"valid_loss": self.loss, "valid_score": self.score}


def record_validation(state: TrainingState, validation: Validation) -> bool:
    """Note the result in `state`. Return whether these weights are the best so far."""
    loss = validation.loss
    rank = validation.rank
    state.validated_step = state.step
    state.validated_progress = state.progress
    improving = rank < state.best_rank or loss < state.lowest_loss
    improving |= state.step <= state.best_step  # after a resume, the best step may lie ahead
    state.stale_validations = 0 if improving else state.stale_validations + 1
    state.lowest_loss = min(state.lowest_loss, loss)
    is_best = math.isfinite(loss) and rank <= state.best_rank  # a tie goes to the later step
    if is_best:
        state.best_rank = rank
        state.best_step = state.step
    return is_best


class Evaluator:
    """Asks the task for its scores. Only the main process does."""

    def __init__(self, job: Job, splits: Splits) -> None:
        self.job = job
        self.task = job.task
        self.splits = splits
        self.scored = job.task.sample(splits.valid, job.task.traits.scored_in_training)
        self.options = settings_for(type(job.task), "evaluate", {})

    def score_baselines(self) -> dict[str, Metrics]:
        job = self.job
        return score_baselines(
            job.folder,
            job.config,
            self.task,
            self.scored,
            self.options,
            job.hardware.device,
            self.splits.train,
        )

    @torch.no_grad()
    def validation_score(self, model: nn.Module) -> float | None:
        return self.task.validation_score(model, self.splits.valid)

    def load_best_model(self) -> nn.Module:
        _, _, model = self.job.folder.open()
        return model.to(self.job.hardware.device)

    @torch.inference_mode()
    def calibrate(self, model: nn.Module) -> None:
        """Fit the task's confidence to the model, and save the task's files again."""
        if overrides(self.task, "calibrate"):
            self.task.calibrate(model, self.splits.valid)
            for name, content in self.task.files().items():
                self.job.folder.write(name, content)

    @torch.inference_mode()
    def final_scores(self, model: nn.Module) -> Scores:
        return self.task.evaluate(model, self.scored, self.options)
