"""A run that was trained with --modify opens only with the same function."""

from pathlib import Path

from torch import nn

from toushi.errors import InputError
from toushi.runs.format import weights_of
from toushi.runs.weights import StoredWeights


def missing_function_error(path: Path, name: str) -> InputError:
    if ":" in name:
        return InputError(
            "run-needs-modify",
            "{path} was trained with layers of its author's own, and a run holds no code. Add "
            "--modify {name}, with that file's path; in Python, add modify=. The file will be run.",
            path=path,
            name=name,
        )
    return InputError(
        "run-needs-function",
        "{path} was trained with the Python function {name}, and a run holds no code. Give the "
        "same function as modify=, or save it in a file and add --modify FILE.py:FUNCTION.",
        path=path,
        name=name,
    )


def require_same_weights(path: Path, model: nn.Module, stored: StoredWeights, name: str) -> None:
    """Here a misfit means that the code has changed, and not that the file is damaged."""
    shapes = {key: list(weight.shape) for key, weight in weights_of(model).items()}
    for key in sorted(shapes.keys() | stored.shapes.keys()):
        if shapes.get(key) != stored.shapes.get(key):
            raise InputError(
                "run-needs-same-code",
                "The weight {key} of {path} does not fit the model that this function makes. Give "
                "{name} as it was when the run was trained.",
                key=key,
                path=path,
                name=name,
            )
