"""`Tagger`: inputs, a model and its weights. One interface for networks and BDTs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike
from jaxtag._utils.progress import Report, silent
from jaxtag.bdt import Booster
from jaxtag.data.labelled import TWO_CLASSES, Labelled
from jaxtag.data.spool import Spool
from jaxtag.inputs import Inputs
from jaxtag.inputs.base import Counts
from jaxtag.jets.container import Jets, is_traced
from jaxtag.jets.kinematics import host_pt
from jaxtag.jets.nested import for_each_jet
from jaxtag.metrics.working_points import USUAL_TARGETS, Target, WorkingPoint
from jaxtag.models import PFN, variables
from jaxtag.models.weights import members_of
from jaxtag.taggers import calibration, file, scoring
from jaxtag.taggers.calibration import Decorrelation
from jaxtag.taggers.domain import Domain, DomainCheck
from jaxtag.taggers.fingerprint import fingerprint, require_fingerprint
from jaxtag.taggers.fitting import Training
from jaxtag.taggers.folds import fit_folds
from jaxtag.taggers.named import default_recipe
from jaxtag.taggers.seen import SeenJets
from jaxtag.training.history import Callback
from jaxtag.training.network import training_flag
from jaxtag.training.recipe import Recipe

# The built-in networks rely on the order and the meaning of these inputs' features.
READS = {
    "convnet": ("images", "aligned_images"),
    "fcn": ("particle_images",),
    "gru": ("sequences",),
    "pfn": ("sets",),
    "transformer": ("sets",),
    "subjet_net": ("momenta",),
    "dense": ("columns",),
    "gradient_boosting": ("features", "columns"),
    "xgboost": ("features", "columns"),
    "search_boosting": ("features", "columns"),
}


@dataclass(frozen=True, eq=False)
class Tagger:
    """Inputs, a model and its weights. Build one from the first two, and `fit` returns it trained.

    Attributes:
        inputs: What the model gets of the jets: one of `jaxtag.inputs`, or your own subclass of `Inputs`.
        model: A BDT of `jaxtag.bdt`, or any Flax Linen module with ``__call__(self, x, training=False)``
            that returns (jets, classes) logits. If it has a field ``classes``, training sets that.
        weights: The trained parameters or trees; None before training.
        provenance: How it was trained, as JSON values.
        domain: What the jets of its latest training were like.
        seen_jets: The keys of the jets that it was trained or chosen on.
        classes: The names of the classes, in the order of their labels.
        decorrelation: The quantile map that follows the model, if any.
        working_points: The cuts that `with_working_points` has stored.

    Example:
        >>> tagger = Tagger(SetInputs(types=False), Transformer()).fit(train, validation)
        >>> scores = tagger.score(jets)
    """

    inputs: Inputs
    model: Any
    weights: Any = field(default=None, repr=False)
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)
    domain: Domain = field(default=Domain(), repr=False)
    seen_jets: SeenJets | None = field(default=None, repr=False)
    classes: tuple[str, ...] = field(default=TWO_CLASSES, repr=False)
    decorrelation: Decorrelation | None = field(default=None, repr=False)
    working_points: tuple[WorkingPoint, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.inputs, Inputs):
            raise JaxtagError(
                f"a tagger's inputs are an instance of jaxtag.inputs.Inputs, such as SetInputs(), not {self.inputs!r}"
            )
        if not isinstance(self.model, nn.Module | Booster):
            raise JaxtagError(
                f"a tagger's model is an instance of a Flax Linen module or a BDT, such as PFN(), not {self.model!r}"
            )
        if isinstance(self.model, nn.Module):
            training_flag(self.model)
        model, inputs = (file.KINDS.get(type(part)) for part in (self.model, self.inputs))
        if model and inputs and inputs not in READS.get(model, [inputs]):
            names = " or ".join(file.PARTS[kind].__name__ for kind in READS[model])
            raise JaxtagError(f"{type(self.model).__name__} needs {names}")
        if isinstance(self.model, PFN) and self.model.energy_flow:
            unread = len(self.inputs.jet_inputs) != self.model.jet_inputs
            if self.inputs.particle_inputs or unread:
                raise JaxtagError(
                    "an energy flow network reads no particle inputs, which would spoil its infrared safety; "
                    "and for N jet inputs it needs PFN(energy_flow=True, jet_inputs=N)"
                )

    def fit(
        self, train: Labelled, validation: Labelled | None = None, *, seed: int = 0, **options: Any
    ) -> "Tagger":
        """Train, with every class weighing the same.

        A trained network is fine-tuned from its weights, with a new output layer if the number of classes
        changes. A trained BDT adds trees. What is found in the jets is printed, and kept under
        ``remarks`` in the provenance.

        Args:
            train: The training jets, with any number of classes.
            validation: The jets on which a network's best epoch is chosen. A BDT can do without.
            seed: That of the starting weights, the order of the jets, and dropout.
            **options: ``recipe``, ``balance``, ``decorrelate``, ``any_jets``, ``checkpoint``, ``callback``
                and ``report``, as for `fit_seeds`.

        Returns:
            The trained tagger. This one is unchanged.
        """
        return self.fit_seeds(train, validation, seeds=[seed], **options)[0]

    def fit_seeds(
        self,
        train: Labelled,
        validation: Labelled | None = None,
        *,
        recipe: Recipe | None = None,
        seeds: Sequence[int],
        balance: bool = True,
        decorrelate: str | None = None,
        any_jets: bool = False,
        checkpoint: PathLike | None = None,
        callback: Callback | None = None,
        report: Report = silent,
    ) -> list["Tagger"]:
        """`fit` for several seeds. Networks share their inputs and one compiled program.

        Args:
            train: The training jets.
            validation: The jets on which a network's best epoch is chosen.
            recipe: A network's loss, optimiser and number of epochs. By default it is `default_recipe`'s, as
                for ``jaxtag train``.
            seeds: One for each tagger.
            balance: Whether classes that differ significantly in pT or η are weighted to be alike in them.
            decorrelate: An observable such as ``"m"``, or a jet column, whose distribution in the background no
                cut on the score may change. A network gets the distance correlation in its loss, and any
                tagger is then `decorrelated` on its training and validation jets.
            any_jets: Whether to accept classes of different kinds of jet.
            checkpoint: A file from which a network's stopped training resumes, to the same result.
            callback: Called with a `jaxtag.training.Epoch` after each epoch.
            report: Called with the work done, the work in all, and a note, for a progress bar.

        Returns:
            A trained tagger for each seed.
        """
        recipe = recipe or self._default_recipe(train)
        training = Training(
            recipe, seeds, balance, decorrelate, any_jets, checkpoint, report, callback
        )
        return training.run(self, train, validation)

    def fit_folds(
        self, data: Labelled, folds: int = 5, *, seed: int = 0, **options: Any
    ) -> tuple["Tagger", np.ndarray]:
        """Train an ensemble by cross-validation, so that every jet also gets a score from a model that never saw it.

        The jets are dealt into folds by event, and each member leaves one fold out. A network sets a tenth of its
        other jets aside, to choose its best epoch.

        Args:
            data: All the jets.
            folds: The number of folds and of members, from 2 to 100.
            seed: That of the folds, and of the first member.
            **options: As for `fit`.

        Returns:
            One tagger, which averages its members' logits; and each jet's out-of-fold score.

        Example:
            >>> ensemble, out_of_fold = default_tagger("search_bdt", data.jets).fit_folds(data, 5)
        """
        options["recipe"] = options.get("recipe") or self._default_recipe(data)
        return fit_folds(Training(seeds=[seed], **options), self, data, folds)

    def _default_recipe(self, train: Labelled) -> Recipe:
        if isinstance(self.model, Booster):  # which has its own settings
            return Recipe()
        return default_recipe(self.model, len(train.jets), fine_tuning=self.weights is not None)

    def decorrelated(self, data: Labelled, name: str = "m", *, any_jets: bool = False) -> "Tagger":
        """Follow the trained model with a `jaxtag.training.QuantileMap` in one quantity and in pT.

        The score is then the share of such background jets that the model scores lower.

        Args:
            data: Jets that it was not trained on. Only the background, with the label 0, is used.
            name: An observable such as ``"m"`` or ``"m_sd"``, or a jet column.
            any_jets: Whether to accept jets unlike the training jets.

        Returns:
            The same tagger with the map, and without any earlier map or working points.
        """
        return calibration.decorrelated(self, data, name, any_jets)

    def with_working_points(
        self,
        data: Labelled,
        targets: Sequence[Target] = USUAL_TARGETS,
        *,
        pt_edges: Sequence[float] = (),
        any_jets: bool = False,
    ) -> "Tagger":
        """Store the thresholds for some mistag rates or efficiencies, which `passes` then applies.

        Args:
            data: Jets that neither it nor its quantile map was fitted to.
            targets: By default, mistag rates of 10%, 1% and 0.1%. Any that the jets are too few for is left out,
                and that is printed.
            pt_edges: The edges in GeV between bins of pT, if each is to have its own threshold.
            any_jets: Whether to accept jets unlike the training jets.

        Returns:
            The same tagger, with these working points in place of any others.
        """
        return calibration.with_working_points(self, data, targets, pt_edges, any_jets)

    def passes(self, jets: Jets, scores: Any = None) -> dict[str, np.ndarray]:
        """Apply the stored working points.

        Args:
            jets: A batch of jets.
            scores: Their scores, if those are at hand.

        Returns:
            Whether each jet passes each point, under a name such as ``pass_mistag_1pct``.
        """
        scores = self.score(jets) if scores is None else scores
        pt = host_pt(jets) if any(x.pt_edges for x in self.working_points) else None
        return {f"pass_{x.target.name}": x.passes(scores, pt) for x in self.working_points}

    @property
    def particle_inputs(self) -> tuple[str, ...]:
        """The extra columns for each constituent that scoring reads."""
        return tuple(self.inputs.particle_inputs)

    @property
    def jet_inputs(self) -> tuple[str, ...]:
        """The columns for each jet that scoring reads, with any that the decorrelation does."""
        flattened = self.decorrelation.quantities.columns if self.decorrelation else ()
        return tuple(dict.fromkeys([*self.inputs.jet_inputs, *flattened]))

    def score(self, jets: Any, *, any_jets: bool = False) -> Any:
        """Give each jet's class probabilities. It is a pure function under ``jit``, ``vmap`` and ``grad``.

        Outside those, jets of other units, radius or constituents than the training jets are refused,
        and a warning counts any outside the trained pT. Inside them nothing is checked.

        Args:
            jets: `Jets`, in a batch or alone; a `Spool`; or an awkward array of jets × constituents,
                or of events × jets × constituents.
            any_jets: Whether to skip those checks.

        Returns:
            For two classes, the signal probability, as (jets,). For more, (jets, classes). An empty jet gets NaN.
            Events get an awkward array with a list for each.

        Example:
            >>> slopes = jax.grad(lambda pt: tagger.score(replace(jets, pt=pt)).sum())(jets.pt)
        """
        self.require_weights()
        if not isinstance(jets, Jets | Spool):
            return for_each_jet(partial(self.score, any_jets=any_jets), jets)
        if isinstance(jets, Jets) and is_traced(jets):
            return scoring.traced_scores(self, jets)
        # Known jets are scored at once, also where the caller is being traced.
        with jax.core.eval_context():
            return self.score_and_count(jets)[0] if any_jets else scoring.checked_scores(self, jets)

    def logits_of(self, encoded: Any) -> Any:
        """Return the model's (jets, classes) logits for ``encoded`` jets, as `Inputs.encode` gives them."""
        return scoring.logits_of(self, encoded)

    def score_and_count(
        self, jets: Jets | Spool, check: DomainCheck | None = None
    ) -> tuple[np.ndarray, Counts]:
        """`score` on the host, with a count of what the model does not see.

        Args:
            jets: The jets.
            check: If given, it compares them with the training jets.

        Returns:
            The scores, and how many of each jet's constituents lie outside the model's input.
        """
        self.require_weights()
        return scoring.score_and_count(self, jets, check)

    def encoded_blocks(self, jets: Jets | Spool) -> Iterator[tuple[Jets, Any, Counts]]:
        """Yield the ``jets`` a block at a time, each with what `Inputs.encode_and_count` gives."""
        return scoring.encoded_blocks(self.inputs, jets)

    def score_columns(self, scores: np.ndarray, name: str = "score") -> dict[str, np.ndarray]:
        """Return ``scores`` as a table's columns: ``name`` for two classes, and ``name_CLASS`` for more."""
        if scores.ndim == 1:
            return {name: scores}
        return {f"{name}_{label}": x for label, x in zip(self.classes, scores.T, strict=True)}

    def save(self, path: PathLike) -> None:
        """Write the tagger to ``path``, as one file without pickle. Your own code is not in it."""
        self.require_weights()
        file.write(path, self, fingerprint(self).tolist() if file.has_own_code(self) else None)

    @classmethod
    def load(
        cls,
        path: PathLike,
        *,
        model: Any = None,
        inputs: Any = None,
        observables: Sequence[Callable[..., Any]] = (),
    ) -> "Tagger":
        """Read what `save` wrote, in this release or an earlier one. A file never causes an import.

        Args:
            path: The tagger's file; or "pretrained:top" or "pretrained:quark-gluon", which ship with jaxtag.
            model: Your own Flax module, if the tagger has one. A class is built with the stored settings.
            inputs: Likewise, your own `Inputs`.
            observables: Any functions of your own among its `FeatureInputs`.

        Returns:
            The trained tagger. Code that does not give the scores that it gave in training is refused.
        """
        fields, expected = file.read(path, {"model": model, "inputs": inputs}, observables)
        tagger = cls(**fields)
        if expected is not None:
            require_fingerprint(tagger, expected, path)
        return tagger

    def with_inputs(self, **changes: Any) -> "Tagger":
        """Return an untrained tagger of the same model, with ``changes`` to the settings of its inputs."""
        inputs: Any = self.inputs
        return Tagger(replace(inputs, **changes), self.model)

    def with_provenance(self, **facts: Any) -> "Tagger":
        """Return the same tagger, with more ``facts`` on record. They must be JSON values."""
        return replace(self, provenance=self.provenance | facts)

    @property
    def has_all_jets_on_record(self) -> bool:
        """False if `seen_jets` lacks a training, as it does a pretrained tagger's, and any by 0.3.0."""
        return self.seen_jets is not None and self.provenance.get("all_jets_on_record", True)

    def describe(self) -> dict[str, Any]:
        """Return everything but the weights, as JSON values."""
        return file.describe(self)

    def parameter_count(self) -> int:
        """Return how many numbers training has set: a network's parameters, or a BDT's cuts and leaves."""
        self.require_weights()
        if isinstance(self.model, Booster):
            return int(np.count_nonzero(self.weights["value"]))
        params = [variables(x)["params"] for x in members_of(self.weights)]
        return sum(x.size for x in jax.tree.leaves(params))

    def require_weights(self) -> None:
        """Refuse a tagger that is not trained."""
        if self.weights is None:
            raise JaxtagError("this tagger is not trained: use the one that fit returns")
