"""A section of a report."""

from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure

Table = list[list[str]]
"""A row of headings, then the rows."""


@dataclass(frozen=True)
class Section:
    """One part of a report, with text, a table and figures for people, and numbers for programs.

    Attributes:
        title: The heading.
        text: Paragraphs of plain text.
        table: A row of headings and then the other rows, each a list of strings.
        figures: Each Matplotlib figure with its caption, by file name without a suffix.
        numbers: The results for ``metrics.json``.
    """

    title: str
    text: list[str] = field(default_factory=list)
    table: Table = field(default_factory=list)
    figures: dict[str, tuple[Figure, str]] = field(default_factory=dict)
    numbers: dict[str, Any] = field(default_factory=dict)
