"""Let a user's file import from its own package, as it does when its project runs it."""

import ast
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

MODULE_NAME = "toushi_examined_file"


class Project:
    """The file's own module, and the folders that its imports are looked for in."""

    def __init__(self, path: Path, tree: ast.Module) -> None:
        folder = path.resolve().parent
        root = _find_package_root(folder, tree)
        self.module = ModuleType(MODULE_NAME)
        self.module.__file__ = str(path)
        self.module.__package__ = ".".join(folder.relative_to(root).parts)
        # `transformer/transformer.py` would hide its own package.
        package = self.module.__package__.partition(".")[0]
        is_hiding = not package or (folder / f"{package}.py").exists()
        self.folders = [root] if is_hiding else [root, folder]
        # A project is run from its top, and its files may import from there.
        tops = (x for x in folder.parents if x == Path.cwd() or (x / ".git").exists())
        self.top = next(tops, root)
        self._loaded_before = set(sys.modules)

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Afterwards its modules are forgotten, since many projects have a `model` or a `utils`."""
        search_path, arguments = sys.path.copy(), sys.argv
        sys.path[:] = [*map(str, self.folders), *search_path, str(self.top)]
        sys.argv = [str(self.module.__file__)]
        sys.modules[MODULE_NAME] = self.module
        try:
            yield
        finally:
            for name in self.list_own_modules():
                del sys.modules[name]
            sys.path[:], sys.argv = search_path, arguments

    def list_own_modules(self) -> list[str]:
        return [name for name in list(sys.modules) if self._is_own_module(name)]

    def owns(self, definition: Any) -> bool:
        return self._is_own_module(str(getattr(definition, "__module__", "")))

    def _is_own_module(self, name: str) -> bool:
        if name == MODULE_NAME:
            return True
        if name in self._loaded_before or name.partition(".")[0] == "toushi":
            return False
        spec = getattr(sys.modules.get(name), "__dict__", {}).get("__spec__")
        if spec is None:
            return False
        places = [spec.origin] if spec.has_location else spec.submodule_search_locations or []
        return any(
            path.is_relative_to(root) and "site-packages" not in path.relative_to(root).parts
            for path in map(Path, places)
            for root in (self.folders[0], self.top)
        )


def _find_package_root(folder: Path, tree: ast.Module) -> Path:
    """Return the folder above the file's package, which need not have an `__init__.py`."""
    above = [folder, *folder.parents]
    levels = next((n for n, x in enumerate(above) if not (x / "__init__.py").exists()), 0)
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            levels = max(levels, node.level)
            imported = [f"{node.module}.{x.name}" for x in node.names if not node.level]
        else:
            imported = [x.name for x in node.names] if isinstance(node, ast.Import) else []
        for package, inner, *_ in (name.split(".") for name in imported if "." in name):
            for number, place in enumerate(above):
                if place.name == package and any(place.glob(f"{inner}*")):
                    levels = max(levels, number + 1)
    return above[min(levels, len(above) - 1)]
