"""Get the model of a file: the one that `NAME` stands for, or else the likeliest."""

import ast
from collections.abc import Iterator, Mapping
from typing import Any

from torch import nn

from toushi.doctor.building import TooLarge, UnknownArgument
from toushi.doctor.script import Script
from toushi.doctor.sized_script import SizedScript
from toushi.doctor.statements import list_names
from toushi.errors import InputError
from toushi.messages import Message
from toushi.user_code import describe_exception, describe_unknown_name


def load_model(sized: SizedScript, target: str) -> nn.Module:
    """`target` is a class, a function, a variable, a call, or nothing."""
    script = sized.script
    try:
        module = _load_named(sized, target) if target else _load_likeliest(sized)
    except InputError:
        raise
    except UnknownArgument as error:
        raise InputError(
            "doctor-unknown-argument",
            "{path}: {name} needs '{parameter}', which the doctor cannot know. "
            'Write the call, in quotes: "{path}:{name}({parameter}=...)"',
            path=script.path,
            name=error.args[0],
            parameter=error.args[1],
        ) from None
    except (Exception, SystemExit) as error:
        raise InputError(_describe_build_failure(script, error)) from None
    if not isinstance(module, nn.Module):
        raise InputError(
            "doctor-not-a-module",
            "{path}: {target} returns {kind}. Return a torch.nn.Module.",
            path=script.path,
            target=target,
            kind=type(module).__name__,
        )
    return module


def _load_named(sized: SizedScript, target: str) -> Any:
    script = sized.script
    name = script.entry
    if name not in script.names:
        if sized.met_a_large_model:
            raise TooLarge
        known = [key for key, value in script.names.items() if callable(value)]
        misspelt = describe_unknown_name(script.path, name, known)
        earlier = None if known else next(iter(script.failures.values()), None)
        raise InputError(script.failures.get(name) or earlier or misspelt)
    found = script.names[name]
    if name != target:
        return eval(target, script.names)
    if isinstance(found, nn.Module) or not callable(found):
        return found
    if isinstance(found, type):
        for instances in _list_instances(sized, {name}):
            if own := [x for x in instances if type(x) is found]:
                return own[-1]
    return sized.build(found, script.names)


def _load_likeliest(sized: SizedScript) -> nn.Module:
    script = sized.script
    classes = script.candidates.rank_classes()
    best = classes[0] if classes else nn.Module
    builders = [*script.candidates.list_factories(best), *classes[:1]]
    for instances in _list_instances(sized, {builder.__name__ for builder in builders}):
        whole = [x for x in instances if any(isinstance(part, best) for part in x.modules())]
        if whole:
            return max(reversed(whole), key=lambda module: len(list(module.modules())))
    failures: list[BaseException] = []
    for builder in builders:
        try:
            if isinstance(module := sized.build(builder, script.names), nn.Module):
                return module
        except (Exception, SystemExit) as error:
            failures.append(error)
    if failures:
        raise failures[0]
    no_model = Message(
        "doctor-no-model",
        "{path}: the doctor found no torch.nn.Module in it. If a function builds one, name it: "
        "{path}:NAME",
        path=script.path,
    )
    raise InputError(_add_earlier_failure(no_model, next(iter(script.failures.values()), None)))


def _list_instances(sized: SizedScript, builders: set[str]) -> Iterator[list[nn.Module]]:
    """Yield the models that the file builds: at its top, and then in functions such as `main`."""

    def list_models(names: Mapping[str, Any]) -> list[nn.Module]:
        if sized.met_a_large_model:
            raise TooLarge
        return [value for value in names.values() if isinstance(value, nn.Module)]

    script = sized.script
    yield list_models(script.names)
    for function in script.tree.body:
        if isinstance(function, ast.FunctionDef) and function.name not in builders:
            calls = (x.func for x in ast.walk(function) if isinstance(x, ast.Call))
            if any(builders & list_names(called, ast.Load) for called in calls):
                names = script.names.copy()
                sized.run(function.body, names)
                yield list_models(names)


def _describe_build_failure(script: Script, error: BaseException) -> Message:
    failure = Message(
        "doctor-build-fails",
        "{place}: the model could not be built. {cause}",
        place=script.locate(error),
        cause=describe_exception(error),
    )
    return _add_earlier_failure(failure, script.explain_name(error))


def _add_earlier_failure(failure: Message, earlier: Message | None) -> Message:
    if earlier is None:
        return failure
    return Message(
        "doctor-earlier-failure",
        "{failure}\nBefore that, {earlier}",
        failure=failure,
        earlier=earlier,
    )
