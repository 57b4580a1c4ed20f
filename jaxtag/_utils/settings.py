"""Describing networks, inputs and recipes, which may be a user's own, by their settings."""

from collections.abc import Hashable, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any

import numpy as np

DEEPEST = 12  # functions can refer to each other


def settings_of(part: Any) -> dict[str, Any]:
    """A Flax module's fields without Flax's own, or any other object's attributes."""
    if hasattr(part, "init_with_output"):
        return {
            x.name: getattr(part, x.name) for x in fields(part) if x.name not in ("parent", "name")
        }
    return dict(vars(part))


def name_of_code(code: Any) -> str:
    """Of a class or a function, or of an object's class. It is a label, and never imported."""
    code = code.func if isinstance(code, partial) else code
    return getattr(code, "__qualname__", type(code).__qualname__)


def as_json(value: Any, *, closures: bool = False, depth: int = 0) -> Any:
    """JSON values for a setting. Code becomes its name, and with ``closures`` also the values that it holds."""
    inner = partial(as_json, closures=closures, depth=depth + 1)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if depth > DEEPEST or isinstance(value, type):
        return {"code": name_of_code(value)}
    if isinstance(value, Mapping):
        return {str(key): inner(x) for key, x in value.items()}
    if isinstance(value, tuple | list):
        return list(map(inner, value))
    if hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    held: Any = None
    if is_dataclass(value):
        held = settings_of(value)
    elif isinstance(value, partial):
        held = [value.args, value.keywords]
    elif closures:
        held = [cell.cell_contents for cell in getattr(value, "__closure__", None) or ()]
    return {"code": name_of_code(value)} | ({"holds": inner(held)} if held else {})


def identity(value: Any) -> Hashable:
    """A key that is equal only for equal settings, also where they hold lists or arrays."""
    if isinstance(value, Mapping):
        return tuple((key, identity(x)) for key, x in value.items())
    if isinstance(value, tuple | list):
        return tuple(map(identity, value))
    if is_dataclass(value) and not isinstance(value, type):
        return type(value), identity(settings_of(value))
    return (type(value), value) if isinstance(value, Hashable) else id(value)
