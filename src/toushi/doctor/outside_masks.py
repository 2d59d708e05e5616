"""The masks that a model's `forward` takes, and the functions of its file that may make them.

A way to make them is a Python expression over `src` and `tgt`, as `--masks` is.
"""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice, product
from typing import Any, NamedTuple

from torch import nn

from toushi.doctor.signatures import required_parameters

_SOURCE = re.compile(r"src|source|enc|inp|memory|cross", re.I)
_TARGET = re.compile(r"tgt|trg|tar|dec|causal|subsequent|ahead|future|square|pe[ae]k", re.I)
_LIBRARIES = ("torch", "transformers", "toushi")
MAX_GUESSES = 8


class Guess(NamedTuple):
    expression: str
    is_certain: bool  # no other guess makes sense of the file


def find_role(parameter: str, parameters: list[str], kind: str) -> str | None:
    """Return what a mask hides: the "source"'s padding, the "target"'s, the "future", or None."""
    is_target = kind == "seq2seq" and _side_in_name(parameter) == "tgt"
    if not re.search("mask|padding$", parameter.lower()):
        return None
    if "pad" in parameter:
        return "target" if is_target else "source"
    if is_target or kind == "causal":
        return "future"
    return None if _takes_padding_apart(parameters) else "source"


def could_hide_future(parameter: str, kind: str) -> bool:
    is_source = kind == "seq2seq" and _side_in_name(parameter) == "src"
    return "pad" not in parameter and not is_source


def write_call(
    name: str, function: Any, side: str, pad_id: int, sequence_first: bool
) -> str | None:
    """Write a call of the function as Python, or return None if an argument cannot be guessed.

    `side` is "src" or "tgt": the ids to give an argument whose name says neither.
    """
    arguments = []
    for parameter in required_parameters(function):
        ids = "tgt" if _TARGET.search(parameter) else (_side_in_name(parameter) or side)
        if "pad" in parameter.lower():
            arguments.append(str(pad_id))
        elif "device" in parameter:
            arguments.append("src.device")
        elif re.search(r"batch_s|head", parameter):
            return None
        elif re.search(r"len|size|^(sz|n|T|L|dim)$", parameter):
            arguments.append(f"{ids}.size({0 if sequence_first else 1})")
        else:
            arguments.append("tgt" if ids == "src" and "src" in arguments else ids)
    return f"{name}({', '.join(arguments)})" if arguments else None


def guess_masks(
    module: nn.Module,
    names: Mapping[str, Any],
    parameters: list[str],
    call: Callable[[str, Any, str], str | None],
    kind: str,
) -> Iterator[Guess]:
    """Try the functions that may make all the masks at once, and then one for each mask."""
    functions = _mask_functions(module, names)
    calls = (call(name, function, "src") for name, function in functions.items())
    joint = [text for text in calls if text and len(parameters) > 1]
    yield from (Guess(text, True) for text in joint)

    is_seq2seq = kind == "seq2seq"
    choices = []
    for parameter in parameters:
        side = "tgt" if is_seq2seq and _side_in_name(parameter) == "tgt" else "src"
        fitting = [name for name in functions if _could_make(name, parameter, parameters)]
        if find_role(parameter, parameters, kind) == "future":
            fitting = [x for x in fitting if "pad" not in x or _side_in_name(x) == "tgt"]
        if is_seq2seq:
            own = [name for name in fitting if _side_in_name(name) == side]
            fitting = own or [name for name in fitting if _side_in_name(name) is None]
        choices.append([text for name in fitting if (text := call(name, functions[name], side))])
    if any(choices):
        used = {text.partition("(")[0] for some in choices for text in some}
        is_certain = all(len(some) <= 1 for some in choices) and used == set(functions)
        for texts in islice(product(*(some or ["None"] for some in choices)), MAX_GUESSES):
            yield Guess(", ".join(texts), is_certain)


def _mask_functions(module: nn.Module, names: Mapping[str, Any]) -> dict[str, Any]:
    methods = {
        f"model.{name}": getattr(module, name) for name in dir(type(module)) if "mask" in name
    }
    return {
        name: function
        for name, function in {**names, **methods}.items()
        if inspect.isroutine(function) and "mask" in name.lower()
        if not re.search(
            r"plot|show|draw|visual|test|example|softmax|loss|attention\b|token", name.lower()
        )
        if str(function.__module__).partition(".")[0] not in _LIBRARIES
    }


def _side_in_name(name: str) -> str | None:
    if _SOURCE.search(name):
        return "src"
    return "tgt" if _TARGET.search(name) else None


def _could_make(function: str, parameter: str, parameters: list[str]) -> bool:
    return not _takes_padding_apart(parameters) or ("pad" in function) == ("pad" in parameter)


def _takes_padding_apart(parameters: list[str]) -> bool:
    """torch's layers take the padding's mask apart from the other."""
    return any("pad" in name for name in parameters)
