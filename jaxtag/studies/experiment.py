"""What a study needs of the experiment that it is added to."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from jaxtag.data import JetTable, Labelled
    from jaxtag.evaluation import Section
    from jaxtag.simulation import Request, Sample
    from jaxtag.taggers import Tagger

RADIUS, CLASSES = 1.5, ("top", "QCD")  # DeepTop's
STUDIES = (
    "image-mass",
    "scan",
    "activations",
    "pearson",
    "learned",
    "signals",
    "cutoff",
    "energy-scale",
    "training-size",
)


class Experiment(Protocol):
    """A run of DeepTop whose main taggers are trained. A study may simulate and train more through it."""

    samples: list["Sample"]
    """Of tops, and of QCD jets."""
    preset: Any
    """The sample sizes ``jets``, ``scan_jets`` and ``extra_jets``, and the ``recipe``."""
    taggers: dict[str, "Tagger"]
    """The paper's four taggers."""
    modern: dict[str, "Tagger"]
    """Any others."""

    @property
    def data(self) -> dict[str, "Labelled"]:
        """The jets of the splits ``train``, ``validation`` and ``test``."""

    def simulate(self, requests: list["Request"]) -> list["JetTable"]:
        """Return a table of jets for each of the ``requests``."""

    def train(
        self, name: str, tagger: "Tagger", *, jets: Any = None, seeds: int = 1, recipe: Any = None
    ) -> list["Tagger"]:
        """Train ``tagger`` afresh with ``recipe`` on ``jets`` per class, ``seeds`` times, and keep it as ``name``."""

    def train_modern(
        self, model: str, name: str = "", *, jets: Any = None, seeds: int = 1, **changes: Any
    ) -> list["Tagger"]:
        """`train` the named ``model`` as ``name``, on ``jets``, ``seeds`` times, with ``changes`` to its recipe."""


def run_study(name: str, experiment: Experiment) -> "Section":
    """Run one of DeepTop's studies.

    Args:
        name: One of `STUDIES`.
        experiment: The run that supplies the jets and the taggers.

    Returns:
        The study's section of the report.
    """
    return import_module(f"jaxtag.studies.{name.replace('-', '_')}").run_study(experiment)
