"""A section of a report."""

from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure

Table = list[list[str]]
"""A row of headings, then the rows."""


@dataclass(frozen=True)
class Section:
    """Plain text, a table and figures for people, and numbers for ``metrics.json``."""

    title: str
    text: list[str] = field(default_factory=list)
    table: Table = field(default_factory=list)
    figures: dict[str, tuple[Figure, str]] = field(default_factory=dict)
    """Each figure and its caption, by file name."""
    numbers: dict[str, Any] = field(default_factory=dict)
