"""Get the module that `FILE.py:NAME` stands for: a function, a class, a variable or a call."""

import inspect
import re
from typing import Any

from torch import nn

from toushi.doctor.script import Script
from toushi.errors import InputError, unknown
from toushi.messages import say

# For an argument that the file has no value for. The first that its name fits is taken.
SMALL_SIZES = {
    r"pad": 0,
    r"drop": 0.1,
    r"device": "cpu",
    r"max|len|block_size|context": 64,
    r"expansion": 2,
    r"layer|blocks|depth|^n$": 2,
    r"^(n|num)?_?h(ead)?s?$|heads": 4,
    r"ff|forward|inner|hid": 64,
    r"model|emb|width|^dim$|ninp": 32,
}
_VOCABULARY = r"vocab|tokens?$"


def build_module(script: Script, target: str, vocab_size: int) -> nn.Module:
    name, names = target.partition("(")[0].strip(), script.names
    if name not in names:
        known = [key for key, value in names.items() if callable(value)] or ["(it has none)"]
        raise InputError(script.failure or f"{script.path}: {unknown('name', name, known)}")
    if name == target and not isinstance(found := names[name], nn.Module):
        made = [key for key, value in names.items() if type(value) is found]
        target = made[-1] if made else _call(script, name, vocab_size)
        if target != f"{name}()":
            say(f"Examining {target}.")
    try:
        module = eval(target, names)
    except (Exception, SystemExit) as error:
        causes = [script.describe(error, f"{target} fails"), script.failure]
        raise InputError("\nBefore that, ".join(filter(None, causes))) from None
    if not isinstance(module, nn.Module):
        raise InputError(
            f"{script.path}: {target} returns {type(module).__name__}. Return a torch.nn.Module."
        )
    return module


def required_parameters(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    plain = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return [p.name for p in plain if p.default is p.empty]


def _call(script: Script, name: str, vocab_size: int) -> str:
    """Each argument is the file's own variable of that name, or else a small size."""
    arguments, build = [], script.names[name]
    variables = {key.lower(): key for key in script.names}
    for parameter in required_parameters(build) if callable(build) else []:
        sizes = ({_VOCABULARY: vocab_size} | SMALL_SIZES).items()
        fitting = (repr(size) for pattern, size in sizes if re.search(pattern, parameter.lower()))
        if not (value := variables.get(parameter.lower()) or next(fitting, None)):
            raise InputError(
                f"{script.path}: {name} needs '{parameter}', which the doctor cannot know. "
                f'Write the call, in quotes: "{script.path}:{name}({parameter}=...)"'
            )
        arguments.append(f"{parameter}={value}")
    return f"{name}({', '.join(arguments)})"
