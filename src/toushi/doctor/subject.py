"""Call a module that we know nothing about, and watch what happens inside it."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from toushi.console import shorten
from toushi.devices import manual_seed
from toushi.doctor.operations import Operations
from toushi.doctor.signatures import Signature, find_extra, list_signatures
from toushi.errors import InputError
from toushi.messages import Message
from toushi.user_code import describe_exception

# Short enough for any `max_len`, and equal to no likely width, head count or batch size.
LENGTH = 7
SOURCE_LENGTH = 5
MIN_VOCABULARY = 4

Inputs = tuple[Tensor, ...]  # the ids; for seq2seq, the source and then the target

_NO_TENSOR = Message("doctor-no-tensor", "no tensor")


class WrongShape(Exception):
    """The module crashed, or returned something that is not logits."""

    def __init__(self, message: str, crash: Exception | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.crash = crash


class Call(NamedTuple):
    module: str
    inputs: list[Tensor]
    output: Tensor | None


@dataclass(frozen=True)
class Convention:
    """How the module wants to be called."""

    signature: Signature
    lengths: tuple[int, ...] | None = None  # of each side, if it takes no others
    pad_id: int | None = 0
    sequence_first: bool = False
    masks: Callable[..., dict[str, Any]] | None = None  # from the ids, keywords for `forward`
    masks_text: str = ""
    left_out: tuple[str, ...] = ()  # masks that it can take, and that its user's code has not made
    usual_masks: Callable[..., dict[str, Any]] | None = None  # the doctor's own, for those
    unjudged: tuple[str, ...] = ()  # the leaks that a sound model may have without its user's masks
    is_doubtful: bool = False  # it needs masks, and none that the doctor tried did their job
    head: str = ""  # the layer or method to apply to what `forward` returns

    def make_masks(self, ids: Inputs) -> dict[str, Any]:
        makers = [make for make in (self.masks, self.usual_masks) if make]
        return {name: mask for make in makers for name, mask in make(*ids).items()}


class Subject:
    """The module under examination, with one way to call it.

    The probes' ids are batch-first, with 0 as padding, whatever the module's own convention is.
    """

    def __init__(
        self, module: nn.Module, kind: str, vocab_size: int, signature: Signature | None = None
    ) -> None:
        self.module = module
        self.kind = kind
        self.vocab_size = vocab_size
        self.device = next(module.parameters(), torch.empty(0)).device
        sides = 2 if kind == "seq2seq" else 1
        self.convention = Convention(signature or next(list_signatures(module, sides)))
        tables = [x for x in module.modules() if isinstance(x, nn.Embedding)]
        self.table_sizes = {table.num_embeddings for table in tables}
        self.widths = {table.embedding_dim for table in tables}
        self._generator = torch.Generator().manual_seed(0)

    @property
    def lengths(self) -> tuple[int, ...]:
        usual = (SOURCE_LENGTH, LENGTH) if self.kind == "seq2seq" else (LENGTH,)
        return self.convention.lengths or usual

    def with_convention(self, convention: Convention) -> Self:
        """Return the same module, to be called in another way."""
        other = copy.copy(self)
        other.convention = convention
        return other

    def random_inputs(self, rows: int, length: int = LENGTH, *, padded: bool = False) -> Inputs:
        """Draw a batch. With `padded`, the rows have different lengths, and the first is full."""
        lengths = self.convention.lengths or (*self.lengths[:-1], length)
        sides = tuple(self._random_ids(rows, size) for size in lengths)
        if padded and self.convention.pad_id is not None:
            for row in range(rows):
                for ids in sides:
                    ids[row, ids.size(1) - row % 4 :] = 0
        return sides

    def replace_tokens(self, ids: Tensor) -> Tensor:
        """Return ids in which every real token has become another real token."""
        shifts = self._random_ids(*ids.shape).clamp(max=self.vocab_size - 2)
        return torch.where(ids == 0, 0, (ids - 1 + shifts) % (self.vocab_size - 1) + 1)

    def to_own_layout(self, inputs: Inputs) -> Inputs:
        """Give the ids the module's own padding id and order of dimensions."""
        pad_id = self.convention.pad_id or 0
        swapped = (
            ids.masked_fill(ids == pad_id, 0).masked_fill(ids == 0, pad_id) for ids in inputs
        )
        return tuple(
            ids.T.contiguous() if self.convention.sequence_first else ids for ids in swapped
        )

    def record_operations(self) -> Operations:
        """Record the tensor operations of one call, up to any crash."""
        ids = self.to_own_layout(self.random_inputs(3))
        with Operations(ids, self.lengths[-1]) as seen, suppress(Exception):
            self._forward(ids)
        return seen

    def make_example_masks(self) -> dict[str, Any]:
        return self.convention.make_masks(self.to_own_layout(self.random_inputs(3)))

    def can_take(self, rows: int, length: int = LENGTH) -> bool:
        try:
            self(*self.random_inputs(rows, length))
        except WrongShape:
            return False
        return True

    def list_other_outputs(self, inputs: Inputs) -> list[Tensor]:
        """Return what the module gives besides its logits, such as a second head's scores."""
        output = self._invoke(self.to_own_layout(inputs))
        logits = self._pick_logits(output)
        return [x for x in find_tensors(output) if x is not logits]

    def __call__(self, *inputs: Tensor, seed: int | None = 0) -> Tensor:
        """Return the logits. One seed gives one dropout, so that two calls can be compared."""
        if seed is not None:
            manual_seed(seed, self.device)
        try:
            logits = self._forward(self.to_own_layout(inputs))
        except Exception as error:
            self._check_vocabulary(inputs, error)
            message = self._describe_crash(self.to_own_layout(inputs), error)
            raise WrongShape(message, error) from None
        expected = (*inputs[-1].shape, self.vocab_size)
        if (
            logits is None
            or not logits.is_floating_point()
            or not self._has_expected_shape(logits, expected)
        ):
            raise WrongShape(self._describe_wrong_output(inputs, logits, expected))
        return logits.float()

    @contextmanager
    def watch_calls(self) -> Iterator[tuple[list[Call], list[Call]]]:
        """Yield the calls of submodules that have ended, in order, and those still under way."""
        ended: list[Call] = []
        open_calls: list[Call] = []

        def enter(name: str, module: nn.Module, arguments: Any, keywords: Any) -> None:
            label = f"{name} ({type(module).__name__})" if name else type(module).__name__
            open_calls.append(Call(label, list(find_tensors([arguments, keywords])), None))

        def leave(module: nn.Module, arguments: Any, output: Any) -> None:
            ended.append(open_calls.pop()._replace(output=next(find_tensors(output), None)))

        with ExitStack() as hooks:
            for name, part in self.module.named_modules():
                if not isinstance(part, torch.jit.ScriptModule):
                    hook = partial(enter, name)
                    hooks.enter_context(part.register_forward_pre_hook(hook, with_kwargs=True))
                    hooks.enter_context(part.register_forward_hook(leave))
            yield ended, open_calls

    def _random_ids(self, *shape: int) -> Tensor:
        return torch.randint(1, self.vocab_size, shape, generator=self._generator).to(self.device)

    def _forward(self, ids: Inputs) -> Tensor | None:
        convention = self.convention
        shape = ids[-1].shape
        logits = self._pick_logits(self._invoke(ids))
        if logits is None:
            return None
        if convention.head:
            logits = getattr(self.module, convention.head)(logits)
        if logits.dim() == 2 and len(logits) == shape.numel():  # made flat, ready for the loss
            logits = logits.unflatten(0, shape)
        if logits.dim() != 3:
            return logits
        if shape[0] == shape[1]:
            return logits.transpose(0, 1) if convention.sequence_first else logits
        turned = shape if convention.sequence_first else shape[::-1]  # (length, batch)
        return logits.transpose(0, 1) if logits.shape[:2] == turned else logits

    def _invoke(self, ids: Inputs) -> Any:
        convention, signature = self.convention, self.convention.signature
        masks = convention.make_masks(ids)
        if signature.drops_last_token:
            axis = 0 if convention.sequence_first else 1
            ids = (*ids[:-1], torch.cat([ids[-1], ids[-1].narrow(axis, -1, 1)], axis))
        values: dict[str, Any] = dict(zip(signature.ids, ids, strict=True))
        values |= dict.fromkeys(signature.required)
        for name in signature.others:
            if make := find_extra(name):
                values[name] = self._make_extra(make, ids[signature.find_side(name)])
        return signature.invoke(values | masks)

    def _make_extra(self, make: Callable[[Tensor, Tensor], Any], ids: Tensor) -> Any:
        def turn(x: Any) -> Any:
            is_turned = self.convention.sequence_first and getattr(x, "ndim", 0) == 2
            return x.T.contiguous() if is_turned else x

        # `!=` would look like the model's own test for padding.
        padding = ids.new_tensor([] if self.convention.pad_id is None else [self.convention.pad_id])
        return turn(make(turn(ids), ~torch.isin(turn(ids), padding)))

    def _pick_logits(self, output: Any) -> Tensor | None:
        """Take those called so; else the first scores for each word; else the first matrix."""
        named = output.get("logits") if isinstance(output, Mapping) else None
        if isinstance(named := getattr(output, "logits", named), Tensor):
            return named
        tensors = list(find_tensors(output))
        matrices = [x for x in tensors if x.dim() >= 2 and x.is_floating_point()]
        words = self.table_sizes - {*self.widths, *self.lengths, *range(MIN_VOCABULARY)}
        for_each_word = [x for x in matrices if x.dim() <= 3 and x.size(-1) in words]
        return next(iter(for_each_word + matrices + tensors), None)

    def _check_vocabulary(self, inputs: Inputs, error: Exception) -> None:
        """A table of positions that is too short fails in the same way, but on long rows alone."""
        if self.vocab_size == MIN_VOCABULARY:  # no ids are smaller than these
            return
        is_short = inputs[-1].size(1) <= LENGTH and len(inputs[-1]) < LENGTH
        if isinstance(error, IndexError) and "out of range in self" in str(error) and is_short:
            raise InputError(
                "doctor-id-too-large",
                "An id under {vocab_size} is too large for the model, whose embeddings have "
                "{rows} rows. Check --vocab-size and --pad-id.",
                vocab_size=self.vocab_size,
                rows=shorten(", ".join(map(str, sorted(self.table_sizes)))),
            ) from None

    def _has_expected_shape(self, logits: Tensor, expected: tuple[int, ...]) -> bool:
        if self.kind == "encoder":  # it may score its own labels, for each token or for the row
            return logits.dim() in (2, 3) and logits.shape[:-1] == expected[: logits.dim() - 1]
        return logits.shape[:-1] == expected[:-1] and logits.size(-1) >= self.vocab_size

    def _describe_wrong_output(
        self, inputs: Inputs, logits: Tensor | None, expected: tuple[int, ...]
    ) -> Message:
        got = _NO_TENSOR
        if logits is not None:
            got = Message(
                "doctor-tensor",
                "{dtype} of shape {shape}",
                dtype=logits.dtype,
                shape=tuple(logits.shape),
            )
        return Message(
            "doctor-wrong-output",
            "Given ids of shape {shapes}, {module} returned {got}. "
            "Logits of shape (batch, length, vocabulary) = {expected} were expected.",
            shapes=_describe_shapes(inputs),
            module=type(self.module).__name__,
            got=got,
            expected=expected,
        )

    def _describe_crash(self, inputs: Inputs, error: Exception) -> Message:
        """Call the module again, to see in which of its parts it crashes."""
        with self.watch_calls() as (_, open_calls), suppress(Exception):
            self._forward(inputs)
        cause = describe_exception(error)
        if not open_calls:
            return Message(
                "doctor-crash",
                "Given ids of shape {shapes}, it crashed. {cause}",
                shapes=_describe_shapes(inputs),
                cause=cause,
            )
        return Message(
            "doctor-crash-in-module",
            "Given ids of shape {shapes}, it crashed in {module}, which got {got}. {cause}",
            shapes=_describe_shapes(inputs),
            module=open_calls[-1].module,
            got=_describe_shapes(open_calls[-1].inputs),
            cause=cause,
        )


def find_tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, Mapping):
        yield from find_tensors(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from find_tensors(item)
    elif hasattr(value, "__dict__") and not isinstance(value, nn.Module):
        yield from (item for item in vars(value).values() if isinstance(item, Tensor))


def _describe_shapes(tensors: Inputs | list[Tensor]) -> str:
    if not tensors:
        return _NO_TENSOR
    *others, last = (str(tuple(x.shape)) for x in tensors)
    if not others:
        return last
    return Message("and", "{others} and {last}", others=", ".join(others), last=last)
