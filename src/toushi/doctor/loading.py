"""Get the module that `FILE.py:NAME` stands for: a function, a class, a variable or a call."""

import re

from torch import nn

from toushi.doctor.script import Script
from toushi.doctor.signatures import required_parameters
from toushi.errors import InputError, unknown
from toushi.messages import Message, say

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
    name = target.partition("(")[0].strip()
    if name not in script.names:
        raise InputError(script.failure or _describe_unknown_name(script, name))
    found = script.names[name]
    if name == target and not isinstance(found, nn.Module):
        instances = [key for key, value in script.names.items() if type(value) is found]
        target = instances[-1] if instances else _write_constructor_call(script, name, vocab_size)
        if target != f"{name}()":
            say("doctor-examining", "Examining {target}.", target=target)
    try:
        module = eval(target, script.names)
    except (Exception, SystemExit) as error:
        raise InputError(_describe_build_failure(script, target, error)) from None
    if not isinstance(module, nn.Module):
        raise InputError(
            "doctor-not-a-module",
            "{path}: {target} returns {kind}. Return a torch.nn.Module.",
            path=script.path,
            target=target,
            kind=type(module).__name__,
        )
    return module


def _write_constructor_call(script: Script, name: str, vocab_size: int) -> str:
    """Each argument is the file's own variable of that name, or else a small size."""
    build = script.names[name]
    parameters = required_parameters(build) if callable(build) else []
    variables = {key.lower(): key for key in script.names}
    sizes = ({_VOCABULARY: vocab_size} | SMALL_SIZES).items()
    arguments = []
    for parameter in parameters:
        fitting = (repr(size) for pattern, size in sizes if re.search(pattern, parameter.lower()))
        value = variables.get(parameter.lower()) or next(fitting, None)
        if not value:
            raise InputError(
                "doctor-unknown-argument",
                "{path}: {name} needs '{parameter}', which the doctor cannot know. "
                'Write the call, in quotes: "{path}:{name}({parameter}=...)"',
                path=script.path,
                name=name,
                parameter=parameter,
            )
        arguments.append(f"{parameter}={value}")
    return f"{name}({', '.join(arguments)})"


def _describe_unknown_name(script: Script, name: str) -> Message:
    known = [key for key, value in script.names.items() if callable(value)] or ["(it has none)"]
    cause = unknown("name", name, known)
    return Message("doctor-unknown-name", "{path}: {cause}", path=script.path, cause=cause)


def _describe_build_failure(script: Script, target: str, error: BaseException) -> Message:
    failure = Message(
        "doctor-build-fails",
        "{place}: {target} fails. {kind}: {cause}",
        place=script.locate(error),
        target=target,
        kind=type(error).__name__,
        cause=error,
    )
    if not script.failure:
        return failure
    return Message(
        "doctor-earlier-failure",
        "{failure}\nBefore that, {earlier}",
        failure=failure,
        earlier=script.failure,
    )
