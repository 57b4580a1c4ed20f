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
        """Train a tagger afresh on the run's jets, or load the result if the run already has it.

        Args:
            name: The name under which it is kept in the run's folder.
            tagger: The tagger whose inputs and model are used. Its trained weights are not.
            jets: The number of training jets of each class. By default all are used.
            seeds: How many times to train it, each with another seed.
            recipe: The training's recipe, in place of the preset's.

        Returns:
            A trained tagger for each seed.
        """

    def train_modern(
        self, model: str, name: str = "", *, jets: Any = None, seeds: int = 1, **changes: Any
    ) -> list["Tagger"]:
        """Train one of the models from beyond the paper, as `train` does but with the model's own recipe.

        Args:
            model: The model's name, such as "pfn" or "transformer".
            name: The name under which it is kept. By default it is the model's.
            jets: The number of training jets of each class. By default all are used.
            seeds: How many times to train it, each with another seed.
            **changes: Fields of the recipe to change, such as ``epochs=1``.

        Returns:
            A trained tagger for each seed.
        """


def run_study(name: str, experiment: Experiment) -> "Section":
    """Run one of DeepTop's studies.

    Args:
        name: One of `STUDIES`.
        experiment: The run that supplies the jets and the taggers.

    Returns:
        The study's section of the report.
    """
    return import_module(f"jaxtag.studies.{name.replace('-', '_')}").run_study(experiment)
