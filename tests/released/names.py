"""A release's public Python names, one a line, each with its parameters if it can be called."""

import ast
import inspect
from enum import Enum
from importlib import import_module

PACKAGES = ("cli", "fairway_site", "notifications", "recipes", "tasks")
# Importing this one points the process at a store, read-only.
_ENTRY = "fairway_site.asgi"


def python_names(root):
    for file in sorted(file for package in PACKAGES for file in (root / package).rglob("*.py")):
        module = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        if "migrations" not in file.parts and module != _ENTRY:
            for name in _defined(ast.parse(file.read_text()).body):
                yield " ".join([f"{module}:{name}", *parameters(find(f"{module}:{name}"))])


def find(path):
    """What `module:name` or `module:Class.member` stands for. A bare field is None."""
    module, _, dotted = path.partition(":")
    name, _, member = dotted.partition(".")
    found = getattr(import_module(module), name)
    if member and not any(member in inspect.get_annotations(base) for base in found.__mro__):
        return getattr(found, member)
    return None if member else found


def parameters(found):
    """`name` can be given by position, `name:` only by keyword, and `?` marks a default."""
    found = inspect.unwrap(found)  # such as a function behind a cache
    own = getattr(found, "__module__", "").startswith(PACKAGES)
    if not own or not (inspect.isfunction(found) or inspect.isclass(found)):
        return []
    if inspect.isclass(found) and issubclass(found, Enum | dict):
        return []
    try:
        signature = inspect.signature(found)
    except ValueError:
        return []
    return [
        one.name + (":" if one.kind == one.KEYWORD_ONLY else "") + _optional(one)
        for one in signature.parameters.values()
        if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    ]


def _optional(parameter):
    return "" if parameter.default is parameter.empty else "?"


def _defined(body, prefix=""):
    for node in body:
        targets = getattr(node, "targets", [getattr(node, "target", node)])
        for target in (one for group in targets for one in getattr(group, "elts", [group])):
            name = getattr(target, "id", getattr(target, "name", "_"))
            if not name.startswith("_") and name != "Meta":
                yield prefix + name
                if isinstance(node, ast.ClassDef) and not prefix:
                    yield from _defined(node.body, f"{name}.")
