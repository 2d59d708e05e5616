"""Choose the model among a file's classes and functions, by which of them uses which."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from types import CodeType
from typing import Any

from toushi.doctor.statements import is_module_class

_FACTORY_NAME = re.compile(r"^(make|build|create|get|new|init|construct)|(^|_)(model|gpt)", re.I)
_OTHER_JOB = re.compile(r"test|train|eval|run|load|save|demo|bench|infer|predict", re.I)
_WORK = re.compile(r"^(backward|step|save|load|load_state_dict|from_pretrained|open|spawn)$")


class Candidates:
    """`owns` says whether a definition is the user's, and not a library's."""

    def __init__(self, names: Mapping[str, Any], owns: Callable[[Any], bool]) -> None:
        self.names = names
        self.owns = owns

    def rank_classes(self) -> list[type]:
        """Return the classes that are part of no other. The likeliest to be the model is first."""
        classes = [x for x in self.names.values() if is_module_class(x) and self.owns(x)]
        parts = {cls: self._list_classes_used(cls) for cls in classes}
        inner = {x for cls in parts for x in parts[cls] if cls not in parts.get(x, ())}
        return sorted(
            (cls for cls in parts if cls not in inner),
            key=lambda x: (self.is_whole(x), self._mentions(x, "att|transformer"), len(parts[x])),
            reverse=True,
        )

    def is_whole(self, cls: type) -> bool:
        return self._mentions(cls, "embedding") and self._mentions(
            cls, "attention|attn|transformer"
        )

    def list_factories(self, cls: type) -> list[Any]:
        return [
            function
            for function in self.names.values()
            if self.is_factory(function) and cls in self._list_classes_used(function)
        ]

    def is_factory(self, function: Any) -> bool:
        """Whether this function builds a model, and does not load, train or save it."""
        if not (inspect.isfunction(function) and self.owns(function)):
            return False
        if not _FACTORY_NAME.search(function.__name__) or _OTHER_JOB.search(function.__name__):
            return False
        used = self._follow_uses(function)
        words = (word for x in used if inspect.isfunction(x) for word in _list_words(x.__code__))
        return any(map(is_module_class, used)) and not any(map(_WORK.search, words))

    def _mentions(self, cls: type, pattern: str) -> bool:
        classes = self._list_classes_used(cls)
        words = [base.__name__ for x in classes for base in x.__mro__]
        words += [
            y for x in classes for method in _list_methods(x) for y in method.__code__.co_names
        ]
        return any(re.search(pattern, word.lower().replace("attr", "")) for word in words)

    def _list_classes_used(self, definition: Any) -> list[type]:
        """The definition itself is among them, if it is a class."""
        return [x for x in self._follow_uses(definition) if is_module_class(x)]

    def _follow_uses(self, definition: Any) -> list[Any]:
        found = [definition]
        for user in found:
            for used in self._list_uses(user):
                is_code = is_module_class(used) or inspect.isfunction(used)
                if is_code and self.owns(used) and used not in found:
                    found.append(used)
        return found

    def _list_uses(self, definition: Any) -> Iterator[Any]:
        is_class = isinstance(definition, type)
        yield from definition.__bases__ if is_class else ()
        for function in _list_methods(definition) if is_class else [definition]:
            scope = function.__globals__
            words = list(_list_words(function.__code__))
            for used in (scope.get(word) for word in words):
                yield from map(vars(used).get, words) if inspect.ismodule(used) else [used]
            if function.__name__ == "__init__":  # it may be given its parts, ready built
                parameters = inspect.signature(function).parameters.values()
                yield from (find_part_class(parameter, scope) for parameter in parameters)


def find_part_class(parameter: inspect.Parameter, names: Mapping[str, Any]) -> type | None:
    """Return `Encoder` for a parameter that is called `encoder`, or is annotated so."""
    wanted = parameter.name.replace("_", "").lower()
    named = (value for name, value in names.items() if name.lower() == wanted)
    annotated = names.get(str(parameter.annotation), parameter.annotation)
    parts = filter(is_module_class, [annotated, *named])
    return next((part for part in parts if not part.__module__.startswith("torch.")), None)


def _list_methods(cls: type) -> list[Any]:
    return [x for x in vars(cls).values() if inspect.isfunction(x)]


def _list_words(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _list_words(constant)
