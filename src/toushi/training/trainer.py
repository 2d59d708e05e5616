"""A model with its optimizers: everything that one weight update touches."""

import copy
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from toushi.data.batching import Batch
from toushi.data.sampling import chunks
from toushi.errors import TrainingError, is_out_of_memory
from toushi.kernels.dropout import own_dropout_seed
from toushi.kernels.threads import ALONE, start_workers
from toushi.models.outputs import Loss, label_loss
from toushi.runs.format import load_weights, weights_of
from toushi.tasks.abilities import HasConsistencyLoss
from toushi.training.initialisation import new_model
from toushi.training.job import Job
from toushi.training.lora import freeze_tables
from toushi.training.optimizers import Muon, build_optimizers, list_layers

LossFunction = Callable[[Any, Batch], Loss]


def loss_function(job: Job, *, training: bool) -> LossFunction:
    task = job.task
    smoothing = job.config.recipe.label_smoothing
    if job.config.settings.freeze:  # a batch holds features
        return lambda model, batch: label_loss(model.output(batch[0]), batch[1], smoothing)
    if training and (weight := job.config.recipe.consistency):
        twice = cast(HasConsistencyLoss, task).consistency_loss
        return lambda model, batch: twice(model, batch, smoothing, weight)
    return lambda model, batch: task.loss(model, batch, smoothing)


class Objective(nn.Module):
    """A model with its loss as one module, which is what DistributedDataParallel can wrap."""

    def __init__(self, model: nn.Module, loss: LossFunction) -> None:
        super().__init__()
        self.model = model
        self.loss = loss

    def forward(self, *batch: Tensor) -> tuple[Tensor, int]:
        if not batch:  # a process with no batch left must still join in adding up the gradients
            return 0 * torch.stack([p.sum() for p in self.model.parameters()]).sum(), 0
        total, terms = self.loss(self.model, batch)
        return total, terms


class Trainer:
    def __init__(self, job: Job, model: nn.Module) -> None:
        settings = job.config.settings
        recipe = job.config.recipe
        hardware = job.hardware
        self.recipe = recipe
        self.hardware = hardware
        self.world = job.world
        self.loss = loss_function(job, training=False)
        if settings.freeze:
            model.requires_grad_(False).get_submodule("output").requires_grad_(True)
        freeze_tables(model, recipe.frozen_weights or (), recipe.new_rows or {})
        self.model = model.to(hardware.device)
        self.parameters = list(model.parameters())
        frozen = {name for name, p in model.named_parameters() if not p.requires_grad}
        self.unsaved = frozen if job.config.lora else set()  # the run of --init has these
        self.buffer_names = model.state_dict().keys() & dict(model.named_buffers())
        # The weights that are validated and kept: the model's own, or their moving average. A
        # compiled model has a plain copy too, or each shape of a search would be compiled.
        self.result = _copy_model(job, model) if recipe.average or settings.compile else model
        self.optimizers = build_optimizers(model, recipe, hardware.dtype)
        # Small gradients round to zero in float16, unless the loss is scaled up first.
        self.scaler = torch.GradScaler(
            hardware.device.type, init_scale=2.0**4, enabled=hardware.dtype == torch.float16
        )
        if settings.compile:
            for layer in list_layers(model):
                layer.compile(dynamic=True)
        self.objective: Any = Objective(model, loss_function(job, training=True))
        if job.world.world_size > 1:
            self.objective = _share_gradients(self.objective, job)
        self.workers = ALONE

    @contextmanager
    def on_workers(self, max_workers: int) -> Iterator[None]:
        """Meanwhile, each batch of a step goes to one of several threads."""
        with start_workers(max_workers) as self.workers:
            yield

    def update(self, batches: Sequence[Batch], rate: float, step: int) -> tuple[Loss, Tensor]:
        """Take one step on all `batches`. Return their loss, and the gradient's unclipped norm.

        Nothing here reads a value back from the device, so a GPU never waits for Python.
        """
        if not self.model.training:
            self.model.train()
        backward = self._backward_at_once if self.workers.count > 1 else self._backward_in_turn
        total, terms = self._sum_losses(backward(batches))
        # The gradients are sums over examples, but means over processes.
        to_mean = self.world.world_size / max(terms, 1)

        try:
            return Loss(total, terms), self._descend(to_mean, rate, step)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
        # Some weights may have moved already, so this step can be neither repeated nor saved.
        raise TrainingError(
            "out-of-memory-in-update",
            "Out of memory while updating the weights, where a smaller batch would not help. The "
            "last checkpoint is intact: free some memory and resume, or train a smaller model.",
        )

    def _backward_in_turn(self, batches: Sequence[Batch]) -> Iterator[Loss]:
        for number, batch in enumerate(batches or [()], 1):
            alone = self.world.world_size > 1 and number < len(batches)  # gradients travel once
            with self.objective.no_sync() if alone else nullcontext():
                with self.hardware.autocast():
                    loss, count = self.objective(*self.hardware.move(batch))
                self.scaler.scale(loss).backward()
            yield Loss(loss.detach(), count)

    def _backward_at_once(self, batches: Sequence[Batch]) -> Iterator[Loss]:
        """Gradients are added in the order of the batches, whichever thread is done first."""
        trained = [p for p in self.parameters if p.requires_grad]

        def backward(part: tuple[Batch, int]) -> tuple[Loss, Sequence[Tensor | None]]:
            with own_dropout_seed(part[1]), self.hardware.autocast():
                loss, count = self.objective(*part[0])
            return Loss(loss.detach(), count), torch.autograd.grad(loss, trained, allow_unused=True)

        seeds = torch.randint(2**32, (len(batches),)).tolist()
        for parts in chunks(zip(batches, seeds, strict=True), self.workers.count):
            for loss, gradients in self.workers.map(backward, parts):
                for p, gradient in zip(trained, gradients, strict=True):
                    if gradient is not None:
                        p.grad = _own_copy(p, gradient) if p.grad is None else p.grad.add_(gradient)
                yield loss

    def _descend(self, to_mean: float, rate: float, step: int) -> Tensor:
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        gradients = [p.grad for p in self.parameters if p.grad is not None]
        norm = nn.utils.get_total_norm(gradients) * to_mean
        # One multiplication turns the sum into a mean, and clips it.
        clip = self.recipe.clip
        factor = (clip / norm).clamp(max=1) if clip else torch.ones_like(norm)
        torch._foreach_mul_(gradients, factor * to_mean)

        # Through the norm, one overflow spoils every gradient. The scaler's own `step` would skip
        # only the optimizer that it began in.
        overflowed = self.scaler.is_enabled() and not norm.isfinite()
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate * group.get("rate_multiple", 1.0)
            if not overflowed and isinstance(optimizer, Muon):
                optimizer.step(self.workers)
            elif not overflowed:
                optimizer.step()
            optimizer.zero_grad()
        self.scaler.update()
        if self.result is not self.model and not overflowed:
            self._update_average(step)
        return norm

    @torch.no_grad()
    def mean_loss(self, batches: Iterable[Batch]) -> float:
        self.result.eval()

        def loss_of(batch: Batch) -> Loss:
            with self.hardware.autocast():
                return self.loss(self.result, self.hardware.move(batch))

        rounds = (self.workers.map(loss_of, some) for some in chunks(batches, self.workers.count))
        total, terms = self._sum_losses(chain.from_iterable(rounds))
        return total.item() / max(terms, 1)

    def state(self) -> dict[str, Tensor]:
        parts = {"model": weights_of(self.model, self.unsaved)}
        if self.result is not self.model:
            parts["average"] = weights_of(self.result, self.unsaved)
        parts["scaler"] = {k: torch.tensor(v) for k, v in self.scaler.state_dict().items()}
        for number, optimizer in enumerate(self.optimizers):
            parts[f"optimizer{number}"] = {
                f"{index}/{name}": value.cpu()
                for index, values in optimizer.state_dict()["state"].items()
                for name, value in values.items()
            }
        return {f"{part}/{k}": v for part, values in parts.items() for k, v in values.items()}

    def restore(self, state: dict[str, Tensor]) -> None:
        parts = _by_prefix(state)
        load_weights(self.model, parts["model"], self.unsaved)
        if self.result is not self.model:
            load_weights(self.result, parts["average"], self.unsaved)
        if parts["scaler"]:
            self.scaler.load_state_dict({k: v.item() for k, v in parts["scaler"].items()})
        for number, optimizer in enumerate(self.optimizers):
            saved = {int(k): v for k, v in _by_prefix(parts[f"optimizer{number}"]).items()}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": saved})

    def disconnect(self) -> None:
        """Drop torch's wrapper, which can deadlock if it outlives the group of processes."""
        self.objective = None

    def release_memory(self) -> None:
        """Give the memory back, since scoring loads the best weights anew."""
        self.optimizers.clear()
        for parameter in [*self.parameters, *self.result.parameters()]:
            parameter.data = parameter.new_empty(0)

    def _sum_losses(self, losses: Iterable[Loss]) -> Loss:
        """Add up the losses of these batches, and those of the other processes."""
        total = torch.zeros((), device=self.hardware.device)
        terms = 0
        for loss in losses:
            total = total + loss.total
            terms += loss.terms
        total = self.world.all_reduce_sum(total)
        count = self.world.all_reduce_sum(torch.tensor(terms))
        return Loss(total, int(count))

    @torch.no_grad()
    def _update_average(self, step: int) -> None:
        share = 1 / max(self.recipe.average * step, 1)
        averages: list[Tensor] = list(self.result.parameters())
        torch._foreach_lerp_(averages, tuple(self.parameters), share)
        for name in self.buffer_names:  # such as a batch norm's statistics, and its count
            average = self.result.get_buffer(name)
            latest = self.model.get_buffer(name)
            average.copy_(average.lerp(latest, share) if latest.is_floating_point() else latest)


def _share_gradients(objective: Objective, job: Job) -> DistributedDataParallel:
    """Buffers are not shared, since a table of positions may have grown in only one process."""
    may_skip_weights = job.config.modified_by is not None  # as an idle expert does
    with warnings.catch_warnings():  # the keyword that replaces this one needs torch 2.13
        warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated", FutureWarning)
        return DistributedDataParallel(
            objective, broadcast_buffers=False, find_unused_parameters=may_skip_weights
        )


def _copy_model(job: Job, model: nn.Module) -> nn.Module:
    """In a plain copy, a user's closure or hook would still call the parts of the original."""
    if not job.config.modified_by or job.config.lora:
        return copy.deepcopy(model)
    other = new_model(job.task, job.config, job.folder.modify)
    other.load_state_dict(model.state_dict())
    return other.to(job.hardware.device)


def _own_copy(parameter: Tensor, gradient: Tensor) -> Tensor:
    """autograd may give a view, or one tensor twice, and fused Adam assumes the weight's layout."""
    return torch.empty_like(parameter).copy_(gradient)


def _by_prefix(tensors: dict[str, Tensor]) -> dict[str, dict[str, Tensor]]:
    parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for path, value in tensors.items():
        prefix, _, name = path.partition("/")
        parts[prefix][name] = value
    return parts
