"""Figures, and the folder and HTML report that a run leaves behind."""

from jaxtag.report import figures, style
from jaxtag.report.performance import performance_section, seeds_section, training_section
from jaxtag.report.run_folder import RunFolder
from jaxtag.report.section import Section, Table

__all__ = [
    "RunFolder",
    "Section",
    "Table",
    "figures",
    "performance_section",
    "seeds_section",
    "style",
    "training_section",
]
