"""Run the file of `FILE.py:FUNCTION`, and say where a user's code has failed."""

import hashlib
import re
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any

from toushi.data.readers.text import require_file
from toushi.errors import InputError
from toushi.messages import Message
from toushi.paths import user_path
from toushi.user_code import describe_exception, describe_unknown_name

# A Windows path has a colon of its own. A Chinese keyboard types a wide one.
_TARGET = re.compile(r"(?P<file>.+\.py)[:：]+(?P<function>\w+)(\(\))?", re.IGNORECASE)
_LIBRARIES = {"toushi", "torch", "numpy", *sys.stdlib_module_names}

_running = ContextVar[Path | None]("running", default=None)


def is_library(module_name: str | None) -> bool:
    """Return whether code of this module is certainly not the user's."""
    return module_name != "__main__" and (module_name or "").partition(".")[0] in _LIBRARIES


def refuse_while_importing() -> None:
    """A script that both defines the function and trains would otherwise train at each opening."""
    if path := _running.get():
        raise InputError(
            "modify-file-uses-itself",
            '{path} uses `modify=` when it is imported. Put that under: if __name__ == "__main__":',
            path=path,
        )


def load_function(target: str) -> tuple[Callable[..., Any], str, str]:
    """Return the function, its FILE.py:FUNCTION without the folder, and that with the full path."""
    found = _TARGET.fullmatch(target.strip())
    if not found:
        raise InputError(
            "modify-needs-function",
            "--modify takes a Python file and a function in it, as in layers.py:change. "
            "It got {target}.",
            target=target,
        )
    path, name = user_path(found["file"]), found["function"]
    module = _import_file(path)
    if not callable(function := getattr(module, name, None)):
        names = vars(module).items()
        own = [key for key, x in names if getattr(x, "__module__", None) == module.__name__]
        raise InputError(describe_unknown_name(path, name, own))
    return function, f"{path.name}:{name}", f"{path.resolve()}:{name}"


def describe_error(error: BaseException) -> str:
    """Return the error in one line, after the last place in the user's code that it passed."""
    cause = describe_exception(error)
    places: list[tuple[str, int | None]] = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not is_library(frame.f_globals.get("__name__"))
    ]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
        cause = f"{type(error).__name__}: {error.msg}"  # its text would name the place again
    if not places:
        return cause
    path, line = places[-1]
    return Message(
        "modify-error-place", "{path}, line {line}: {cause}", path=path, line=line, cause=cause
    )


def _import_file(path: Path) -> ModuleType:
    require_file(path)
    # The name is the same in every process, so that one can send another a model by pickle.
    digest = hashlib.sha256(bytes(path.resolve())).hexdigest()
    module = ModuleType(f"toushi_modify_{digest[:16]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look for it there
    # Last, so that the file can import its neighbours, and none of them hides a library.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    before = _running.set(path)
    try:
        with redirect_stdout(sys.stderr):  # what it prints is not a command's result
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(
            "modify-import-fails",
            "{path} cannot be imported. {cause}",
            path=path,
            cause=describe_error(error),
        ) from error
    finally:
        _running.reset(before)
    return module
