"""The ways in which a model may take its ids, read from the names of its parameters."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

Values = dict[str, Any]  # by parameter

_SECOND_SIDE = re.compile(r"tgt|trg|^tar|^dec|^ys?$|^y_|^out(put)?s?(_(ids|seq|tok)|$)", re.I)
_NOT_IDS = re.compile(r"mask|pad|cache|past|_len|_pos|embeds|_states", re.I)
_LABELS = re.compile(r"^(targets?|labels?|ys?)$", re.I)
_MEMORY = re.compile(r"^(mem|context|hidden|z$|src_(rep|enc)|e_out|enc(?!.*(mask|ids|input)))")
# What is given for a parameter that needs no guess, from the ids of shape (batch, length).
_EXTRAS: dict[str, Callable[[Tensor, Tensor], Any]] = {
    r"seg|token_type": lambda ids, real: torch.ones_like(ids),
    r"(^|_)(lens|lengths?)$|^(src|tgt|trg)_len$": lambda ids, real: real.sum(1),
    r"start_pos|offset": lambda ids, real: 0,
    r"(^|_)pos(itions?)?(_ids)?$": lambda ids, real: torch.ones_like(ids).cumsum(1) - 1,
    _LABELS.pattern: lambda ids, real: ids,
}


class Signature(NamedTuple):
    invoke: Callable[[Values], Any]
    ids: tuple[str, ...]  # the parameters that take ids: the source's, and then the target's
    others: tuple[str, ...] = ()  # masks, extras, and whatever else has no default
    required: tuple[str, ...] = ()
    text: str = ""  # how the call is written, if it is not plain
    drops_last_token: bool = False  # the model shifts its input for teacher forcing itself

    @property
    def masks(self) -> list[str]:
        return [name for name in self.others if not find_extra(name)]

    def find_side(self, extra: str) -> int:
        """Return which ids an extra is about: `input_lengths` is about `inputs`."""
        named = (side for side, name in enumerate(self.ids) if name[:3] == extra[:3])
        return next(named, -1 if _SECOND_SIDE.search(extra) else 0)


class _Entry(NamedTuple):
    """One way into the model, before it is known which of the parameters take ids."""

    invoke: Callable[[Values], Any]
    parameters: list[str]
    required: list[str]
    text: str = ""


def list_signatures(module: nn.Module, sides: int | None) -> Iterator[Signature]:
    """Yield the likeliest first. `sides` is 2 for a source and a target, or None if unknown."""
    for entry in _list_entries(module):
        first, *rest = entry.parameters
        possible = [name for name in rest if not _NOT_IDS.search(name)]
        named = [name for name in possible if _SECOND_SIDE.search(name)]
        unnamed = [x for x in possible if not find_extra(x) and (x in entry.required or sides == 2)]
        second = [*named, *unnamed][:1]
        labels = [name for name in rest if _LABELS.search(name) and name not in entry.required]
        two_sided = [_make_signature(entry, [first, *second])] if second and sides != 1 else []
        one_sided = [_make_signature(entry, [first])] if sides != 2 else []
        if set(second) <= set(labels):
            yield from one_sided + two_sided
        else:
            needs_a_target = two_sided and named and not _LABELS.search(named[0])
            yield from two_sided if needs_a_target else two_sided + one_sided
        if labels and one_sided:  # many models give only the last position's logits without them
            text = f"model({first}, {labels[0]}={first})"
            yield one_sided[0]._replace(others=(*one_sided[0].others, labels[0]), text=text)


def find_extra(name: str) -> Callable[[Tensor, Tensor], Any] | None:
    """Return what makes this parameter's value, from the ids and which of them are not padding."""
    if re.search(r"mask(?!ed)|max", name.lower()):
        return None
    return next((make for key, make in _EXTRAS.items() if re.search(key, name.lower())), None)


def required_parameters(function: Any) -> list[str]:
    return [p.name for p in _list_parameters(function) if p.default is p.empty]


def _list_parameters(function: Any) -> list[inspect.Parameter]:
    parameters = inspect.signature(function).parameters.values()
    return [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def _make_signature(entry: _Entry, ids: list[str]) -> Signature:
    def is_wanted(name: str) -> bool:
        return name in entry.required or bool(re.search(r"mask|seg|token_type|lens|lengths", name))

    others = [name for name in entry.parameters if name not in ids and is_wanted(name)]
    required = [name for name in others if name in entry.required]
    return Signature(entry.invoke, tuple(ids), tuple(others), tuple(required), entry.text)


def _list_entries(module: nn.Module) -> Iterator[_Entry]:
    names = [p.name for p in _list_parameters(module.forward)]
    required = required_parameters(module.forward)
    if names:
        tuples = {x: items for x in required if (items := _find_unpacked_names(module.forward, x))}
        if tuples:
            yield _enter_with_tuples(module, names, required, tuples)
        yield _Entry(partial(_call_by_name, module, names), names, required)
    elif _has_forward(module):  # it takes *args
        yield _Entry(lambda values: module(*values.values()), ["ids", "target"], ["ids"])
    if len(required) == 1:
        for items in (["src", "tgt"], ["ids", "lengths"]):  # it may index a tuple
            yield _enter_with_tuples(module, names, required, {required[0]: items})
    has_halves = all(inspect.ismethod(getattr(module, x, None)) for x in ("encode", "decode"))
    if has_halves and not _has_forward(module):
        yield from _join_halves(module.encode, module.decode)


def _has_forward(module: nn.Module) -> bool:
    """One that only passes, or raises NotImplementedError, does not count."""
    code = getattr(module.forward, "__code__", None)
    is_empty = code and not code.co_freevars and set(code.co_names) <= {"NotImplementedError"}
    return type(module).forward is not nn.Module.forward and not is_empty


def _call_by_name(function: Any, names: list[str], values: Values) -> Any:
    """Pass the first by position, since a decorator or a hook may expect that."""
    keywords = {name: values[name] for name in names[1:] if name in values}
    return function(values[names[0]], **keywords)


def _enter_with_tuples(
    module: nn.Module, names: list[str], required: list[str], tuples: dict[str, list[str]]
) -> _Entry:
    """Treat the items of each tuple as parameters of their own."""

    def invoke(values: Values) -> Any:
        packed = {name: tuple(map(values.get, items)) for name, items in tuples.items()}
        return _call_by_name(module, names, values | packed)

    def spread(some: list[str]) -> list[str]:
        return [item for name in some for item in tuples.get(name, [name])]

    written = (f"({', '.join(tuples[name])})" if name in tuples else name for name in required)
    return _Entry(invoke, spread(names), spread(required), f"model({', '.join(written)})")


def _find_unpacked_names(function: Any, parameter: str) -> list[str]:
    """Return `src` and `tgt` for a function that begins with `src, tgt = inputs`."""
    with suppress(OSError, TypeError, SyntaxError):  # it has no source
        for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))):
            match node:
                case ast.Assign([ast.Tuple(items)], ast.Name(name)) if name == parameter:
                    return [ast.unparse(item) for item in items]
    return []


def _join_halves(encode: Any, decode: Any) -> Iterator[_Entry]:
    first, second = ([p.name for p in _list_parameters(half)] for half in (encode, decode))
    memory = next((x for x in second if _MEMORY.search(x) and "mask" not in x), None)
    if not first or memory is None:
        return
    # Both halves may call their ids `x`, and their mask `mask`.
    renamed = {x: f"tgt_{x}" for x in second if x in first and not re.search("src|source|enc", x)}

    def invoke(values: Values) -> Any:
        encoded = _call_by_name(encode, first, values)
        given = {x: values[renamed.get(x, x)] for x in second if renamed.get(x, x) in values}
        given[memory] = encoded[0] if isinstance(encoded, tuple) else encoded
        return decode(**given)

    def list_once(of_encode: list[str], of_decode: list[str]) -> list[str]:
        return [*dict.fromkeys(of_encode + [renamed.get(x, x) for x in of_decode if x != memory])]

    required = list_once(required_parameters(encode), required_parameters(decode))
    yield _Entry(invoke, list_once(first, second), required, "decode(encode(src), tgt)")
