"""What a task tells the exporters, with the programs that use each export without toushi."""

import inspect
import re
from collections.abc import Callable
from importlib import import_module
from importlib.resources import files
from typing import NamedTuple

from torch import Tensor, nn


class Vocabularies(NamedTuple):
    source: list[str]  # empty for a language model
    target: list[str]
    first_writable: int  # the pieces before it are never written
    end: str
    example: str


class Graph(NamedTuple):
    module: nn.Module
    inputs: Callable[[int, int], dict[str, Tensor]]  # random ones, for a batch size and a length
    output: str
    example: str
    longest: int | None = None  # if axis 1 of the inputs is free, its limit


def example_program(package: str | None, name: str = "export_example") -> str:
    """It must run without toushi, so a module that it imports from here is written into it."""

    def source(found: re.Match[str]) -> str:
        return inspect.getsource(import_module(found[1])).partition("\n")[2] + "\n"

    program = files(str(package)).joinpath(f"{name}.py").read_text("utf-8")
    return re.sub(r"from (toushi\S+) import .*\n", source, program)
