"""Get the module that `FILE.py:FUNCTION` builds. This runs the file, as the user has asked."""

import importlib.util
import sys
import traceback
from pathlib import Path

from torch import nn

from toushi.data.readers.text import require_file
from toushi.errors import InputError, unknown
from toushi.training.hardware import manual_seed


def build_module(path: Path, function: str) -> nn.Module:
    require_file(path)
    spec = importlib.util.spec_from_file_location("toushi_patient", path)
    if spec is None or spec.loader is None:
        raise InputError(f"{path} is not a Python file. Give FILE.py:FUNCTION.")
    code = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.resolve().parent))  # as when it runs as a script
    manual_seed(0)
    try:
        spec.loader.exec_module(code)
    except (Exception, SystemExit) as error:
        raise InputError(f"{_place(path, error)}: it fails to import. {_cause(error)}") from None
    if not callable(build := getattr(code, function, None)):
        names = [name for name, value in vars(code).items() if callable(value)]
        raise InputError(f"{path}: {unknown('function', function, names or ['(it has none)'])}")
    try:
        module = build()
    except (Exception, SystemExit) as error:
        raise InputError(f"{_place(path, error)}: {function}() fails. {_cause(error)}") from None
    if not isinstance(module, nn.Module):
        raise InputError(
            f"{path}: {function}() returns {type(module).__name__}. Return a torch.nn.Module."
        )
    return module


def _place(path: Path, error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if Path(frame.filename).resolve() == path.resolve()]
    return f"{path}, line {lines[-1]}" if lines else str(path)


def _cause(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
