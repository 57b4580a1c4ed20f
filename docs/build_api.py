"""Write ``docs/api/`` from the docstrings of jaxtag's public names: ``python -m docs.build_api``."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import griffe

import jaxtag

FOLDER = Path(__file__).with_name("api")
NOTICE = "<!-- Written by `python -m docs.build_api`. Edit the docstrings, not this page. -->"
SOURCE = griffe.load(
    "jaxtag",
    search_paths=[FOLDER.parents[1]],
    docstring_parser="google",
    docstring_options={"warnings": False},
)


def public_names(module: ModuleType) -> dict[str, Any]:
    """The classes and functions that a module offers, as griffe reads them in the source."""
    names = getattr(module, "__all__", None) or [
        name
        for name, x in vars(module).items()
        if getattr(x, "__module__", "") == module.__name__ and name[0] != "_"
    ]
    found = {name: getattr(module, name) for name in sorted(names, key=str.lower)}
    return {
        name: SOURCE[f"{x.__module__}.{x.__name__}".removeprefix("jaxtag.")]
        for name, x in found.items()
        if callable(x) and x.__module__.startswith("jaxtag.")
    }


def public_modules(module: ModuleType = jaxtag) -> Iterator[ModuleType]:
    yield module
    for name in getattr(module, "__all__", ()):
        if isinstance(inner := getattr(module, name), ModuleType) and (
            module is jaxtag or public_names(inner)
        ):
            yield from public_modules(inner)


def methods(owner: Any) -> list[Any]:
    """With its properties. A method that overrides one of the base class is described there."""
    inherited = {name for base in owner.mro() for name in base.members}
    return [
        x
        for name, x in owner.members.items()
        if (name[0] != "_" or (name == "__call__" and x.docstring))
        and (x.docstring or name not in inherited)
        if x.is_function or "property" in x.labels
    ]


def parameters(item: Any) -> list[Any]:
    """A function's parameters, a class's fields, or those of its constructor."""
    if item.is_class and not item.parameters:  # a Flax module or a NamedTuple
        fields = {
            name: x for cls in [*reversed(item.mro()), item] for name, x in cls.members.items()
        }
        return [
            griffe.Parameter(name, annotation=x.annotation, default=x.value)
            for name, x in fields.items()
            if x.is_attribute
            and x.annotation
            and "instance-attribute" in x.labels
            and "property" not in x.labels
        ]
    return [x for x in getattr(item, "parameters", ()) if x.name not in ("self", "cls")]


def _signature(name: str, item: Any) -> str:
    parts, is_past_star = [], False
    for x in parameters(item):
        stars = {"var_positional": "*", "var_keyword": "**"}.get(x.kind.name if x.kind else "", "")
        if x.kind and x.kind.name == "keyword_only" and not is_past_star:
            parts.append("*")
        is_past_star |= "*" in (stars, *parts)
        parts.append(stars + x.name + ("" if x.default is None or stars else f"={x.default}"))
    return "\n".join(textwrap.wrap(f"{name}({', '.join(parts)})", 100, subsequent_indent="    "))


def _markdown(text: str) -> str:
    return text.replace("``", "`")


def _typed(annotation: Any) -> str:
    return (
        f" (`{str(annotation).strip(chr(39))}`)" if annotation and str(annotation) != "Any" else ""
    )


def _body(item: Any) -> Iterator[str]:
    for section in item.docstring.parsed if item.docstring else ():
        kind = section.kind.value
        if kind == "text":
            yield _markdown(section.value)
        elif kind == "admonition":  # an example
            yield "```pycon\n" + section.value.contents + "\n```"
        elif kind == "returns":
            text = " ".join(x.description for x in section.value)
            yield f"**Returns**{_typed(item.returns)}: {_markdown(' '.join(text.split()))}"
        else:
            yield "\n".join(
                f"- **{x.name.strip('*')}**{_typed(x.annotation)}: {_markdown(' '.join(x.description.split()))}"
                for x in section.value
            )


def _entry(name: str, item: Any, level: int) -> Iterator[str]:
    yield f"{'#' * level} `{name}`"
    if not item.is_attribute and (parameters(item) or item.is_function):
        yield f"```text\n{_signature(name, item)}\n```"
    yield from _body(item)
    if item.is_class:
        fields = [
            x
            for x in item.members.values()
            if x.is_attribute and x.docstring and "property" not in x.labels
        ]
        if fields:
            yield "\n".join(
                f"- **{x.name}**{_typed(x.annotation)}: {_markdown(x.docstring.value)}"
                for x in fields
            )
        for method in methods(item):
            yield from _entry(f"{name}.{method.name}", method, level + 1)


def pages() -> dict[str, str]:
    """Each file's text. A name that several modules offer is described in the first."""
    texts: dict[str, str] = {}
    homes: dict[str, str] = {}
    index = ["| Module | What it has |", "| --- | --- |"]
    for module in public_modules():
        file, about = f"{module.__name__}.md", _markdown(module.__doc__ or "").strip()
        index.append(f"| [`{module.__name__}`]({file}) | {about.splitlines()[0]} |")
        parts = [NOTICE, f"# `{module.__name__}`", about]
        for name, item in public_names(module).items():
            home = homes.setdefault(item.path, file)
            parts += (
                _entry(name, item, 2)
                if home == file
                else [f"## `{name}`", f"See [{home[:-3]}]({home}#{name.lower()})."]
            )
        texts[file] = "\n\n".join(parts) + "\n"
    return texts | {"README.md": "\n".join([NOTICE, "", "# API reference", "", *index, ""])}


def is_named(parameter: str, docstring: str) -> bool:
    return bool(re.search(rf"``{parameter}``|^ +\**{parameter}:", docstring, re.MULTILINE))


def gaps() -> Iterator[str]:
    """Each public function or class whose docstring is missing, or leaves out an argument or the result."""
    items = {x.path: x for module in public_modules() for x in public_names(module).values()}
    for item in [
        *items.values(),
        *(x for owner in items.values() if owner.is_class for x in methods(owner)),
    ]:
        text = item.docstring.value if item.docstring else ""
        family = [item, *item.mro()] if item.is_class else [item]
        described = "\n".join(x.docstring.value for x in family if x.docstring)
        own = {
            name
            for x in family
            if x.is_class
            for name, member in x.members.items()
            if member.docstring
        }
        missing = [
            x.name
            for x in parameters(item)
            if x.name not in own and not is_named(x.name, described)
        ]
        if (
            item.is_function
            and str(item.returns) != "None"
            and not re.search(r"(?i)\b(return|yield)s?\b", text)
        ):
            missing.append("its result")
        if missing or not text:
            yield f"{item.path}: {', '.join(missing) if text else 'no docstring'}"


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for old in FOLDER.glob("*.md"):
        old.unlink()
    for file, text in pages().items():
        (FOLDER / file).write_text(text, encoding="utf-8")
    print(*gaps(), sep="\n")
