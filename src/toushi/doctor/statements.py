"""Tell a file's settings from its work, so that one can be run without the other."""

import argparse
import ast
import re
from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

_CONFIG_MAKER = re.compile(
    r"^([A-Z]\w*)?(Config|CFG|Args|Arguments|Params|Options)$|^(get|parse)_\w*(config|args)$"
)
_INITIALISER = re.compile(r"init\w*_(weights?|param\w*)|weights?_init")
_PLAIN_FUNCTIONS = {
    "bool", "dict", "enumerate", "float", "hasattr", "int", "isinstance", "len", "list", "max",
    "min", "range", "round", "set", "sorted", "str", "sum", "tuple", "vars", "zip",
    "ArgumentParser", "Namespace", "SimpleNamespace", "device", "is_available", "sqrt",
}  # fmt: skip
_PLAIN_METHODS = {
    "add_argument", "add_argument_group", "set_defaults", "append", "copy", "get", "items", "join",
    "keys", "lower", "split", "update", "values", "apply", "cuda", "dim", "eval", "modules",
    "named_parameters", "parameters", "to", "parse_known_args",
}  # fmt: skip
_PLAIN_VALUES = (
    str | list | tuple | set | dict | Tensor | nn.Module | argparse._ActionsContainer | None
)


def is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "'__main__'" in ast.unparse(statement.test)


def is_setting(node: ast.AST, names: Mapping[str, Any]) -> bool:
    """Whether this only computes values or builds layers: it reads, saves and trains nothing."""
    parts = list(ast.walk(node))
    if any(isinstance(x, ast.While | ast.Return | ast.Raise | ast.Delete) for x in parts):
        return False
    return all(_is_plain_call(x.func, names) for x in parts if isinstance(x, ast.Call))


def makes_config(name: str) -> bool:
    return bool(_CONFIG_MAKER.search(name))


def is_module_class(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, nn.Module) and value is not nn.DataParallel


def look_up(node: ast.expr, names: Mapping[str, Any]) -> Any:
    """Return what a dotted name stands for, or None."""
    if isinstance(node, ast.Attribute):
        return getattr(look_up(node.value, names), node.attr, None)
    return names.get(node.id) if isinstance(node, ast.Name) else None


def list_names(node: ast.AST, use: type[ast.expr_context]) -> set[str]:
    return {x.id for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, use)}


def list_needed_names(tree: ast.Module, entry: str) -> set[str]:
    """Return the global names that the file's layers read, also through other definitions."""
    definitions = [x for x in ast.walk(tree) if isinstance(x, ast.FunctionDef | ast.ClassDef)]
    needed = {entry, *(x.name for x in definitions if _belongs_to_the_model(x))}
    while True:
        used = (x for x in tree.body + definitions if getattr(x, "name", None) in needed)
        more = {name for definition in used for name in _list_globals(definition)} - needed
        if not more:
            return needed
        needed |= more


def _belongs_to_the_model(definition: ast.FunctionDef | ast.ClassDef) -> bool:
    if isinstance(definition, ast.FunctionDef):
        return "mask" in definition.name
    has_forward = any(getattr(x, "name", "") == "forward" for x in definition.body)
    return has_forward or any("nn." in ast.unparse(base) for base in definition.bases)


def _list_globals(node: ast.AST) -> set[str]:
    if isinstance(node, ast.ClassDef):
        return {name for child in ast.iter_child_nodes(node) for name in _list_globals(child)}
    read = list_names(node, ast.Load)
    if not isinstance(node, ast.FunctionDef):
        return read
    parameters = {x.arg for x in ast.walk(node) if isinstance(x, ast.arg)}
    return read - parameters - list_names(node, ast.Store) | list_names(node.args, ast.Load)


def _is_plain_call(function: ast.expr, names: Mapping[str, Any]) -> bool:
    name = getattr(function, "attr", None) or getattr(function, "id", "")
    if name in _PLAIN_FUNCTIONS or makes_config(name) or _INITIALISER.search(name):
        return True
    if is_module_class(look_up(function, names)):
        return True
    if not isinstance(function, ast.Attribute):
        return False
    owner = look_up(function.value, names)  # None for a literal, or for a loop's variable
    changes_a_tensor = name.endswith("_") and not name.startswith("_")
    if owner is nn.init:
        return True
    return isinstance(owner, _PLAIN_VALUES) and (name in _PLAIN_METHODS or changes_a_tensor)
