"""What can follow a trained model: a quantile map that decorrelates its score, working points, and its percentiles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from jaxtag._utils.errors import BadJetError, JaxtagError, counting_jets_from
from jaxtag.data.labelled import Labelled, in_blocks
from jaxtag.inputs import ColumnInputs
from jaxtag.jets.container import Jets, is_traced
from jaxtag.jets.kinematics import host_pt
from jaxtag.metrics import effective_count
from jaxtag.metrics.working_points import Target, TooFewJetsError, WorkingPoint
from jaxtag.substructure.table import features, is_feature
from jaxtag.taggers.domain import DomainCheck
from jaxtag.taggers.seen import FEWEST_FRESH_JETS, SeenJets, keys_for
from jaxtag.training import QuantileMap

if TYPE_CHECKING:
    from jaxtag.taggers.tagger import Tagger

JETS_FOR_A_MAP, JETS_FOR_PERCENTILES = 200_000, 4096
TRAINING_SCORES = ("training_scores_background", "training_scores_signal")  # in the provenance


class Quantities(NamedTuple):
    """Numbers for each jet by name: built-in observables, or else the jets' columns."""

    names: tuple[str, ...]
    columns: tuple[str, ...]
    """Those of the names that are columns."""
    radius: float

    @classmethod
    def for_tagger(cls, tagger: "Tagger", names: Sequence[str]) -> "Quantities":
        names, has_momenta = tuple(dict.fromkeys(names)), tagger.inputs.reads_constituents
        known = (
            tagger.provenance.get("radius"),
            getattr(tagger.inputs, "radius", None),
            *(tagger.domain.radius or ())[-1:],
        )
        columns = tuple(x for x in names if not (has_momenta and is_feature(x)))
        return cls(names, columns, next(filter(None, known), 1.0))

    def of(self, jets: Jets) -> Any:
        """As (jets, names)."""
        table = ColumnInputs(jet_inputs=self.columns).extra_columns(jets) if self.columns else {}
        if observables := [x for x in self.names if x not in self.columns]:
            plain = replace(jets, particle_inputs={}, jet_inputs={})
            table |= features(plain, observables, radius=self.radius)
        if is_traced(jets):
            return jnp.stack([table[x] for x in self.names], axis=1, dtype=np.float32)
        values = np.stack([table[x] for x in self.names], axis=1, dtype=np.float32)
        if len(bad := np.argwhere(~np.isfinite(values))):
            jet, column = bad[0]
            raise BadJetError(int(jet), f"its {self.names[column]} is {values[jet, column]}")
        return values

    def of_all(self, jets: Any) -> Float[np.ndarray, "jets names"]:
        parts = []
        for rows, block in in_blocks(jets):
            with counting_jets_from(int(rows[:1].sum())):
                parts.append(self.of(block))
        return np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class Decorrelation:
    quantities: Quantities
    """The one that the score must not depend on, and for jets with constituents their pT."""
    map: QuantileMap

    def logits(self, logits: Any, values: Any) -> Any:
        """Of both classes, from the model's and from the ``values`` of the quantities."""
        flat = self.map.logits(logits[:, 1] - logits[:, 0], values)
        xp: Any = jnp if is_traced(flat) else np
        return xp.stack([xp.zeros_like(flat), flat], axis=1)


def quantities_to_flatten(tagger: "Tagger", name: str) -> Quantities:
    require_two_classes(tagger, "decorrelation")
    return Quantities.for_tagger(tagger, [name, *["pt"] * tagger.inputs.reads_constituents])


def require_two_classes(tagger: "Tagger", what: str) -> None:
    if len(tagger.classes) != 2:
        raise JaxtagError(
            f"{what} needs one signal and one background, not {len(tagger.classes)} classes: "
            "train with --signal-class"
        )


def with_map(tagger: "Tagger", name: str, *samples: Labelled, seed: int = 0) -> "Tagger":
    """The map is fitted to the samples' background. Any earlier one, and any working points, are dropped."""
    quantities = quantities_to_flatten(tagger, name)
    provenance = {key: x for key, x in tagger.provenance.items() if key not in TRAINING_SCORES}
    tagger = replace(tagger, decorrelation=None, working_points=(), provenance=provenance)
    parts = []
    for data in samples:
        data = replace(data, weights=data.background_weights())
        data = data.some(2 * JETS_FOR_A_MAP) if len(data.jets) > 2 * JETS_FOR_A_MAP else data
        for rows, jets in in_blocks(data.jets):
            kept = (data.weights[rows] != 0) & np.asarray(tagger.inputs.filled(jets))
            if kept.any():
                logits = np.asarray(tagger.logits_of(tagger.inputs.encode(jets[kept])))
                parts.append(
                    (
                        logits[:, 1] - logits[:, 0],
                        quantities.of(jets)[kept],
                        data.weights[rows][kept],
                    )
                )
    if not parts:
        raise JaxtagError("a quantile map needs background jets, and there are none")
    scores, values, weights = map(np.concatenate, zip(*parts, strict=True))
    if (weights < 0).any():
        raise JaxtagError(
            "a quantile map cannot take negative weights: choose --negative-weights drop or absolute"
        )
    found = QuantileMap.fit(scores, values, weights, seed=seed)
    return replace(tagger, decorrelation=Decorrelation(quantities, found))


def decorrelated(tagger: "Tagger", data: Labelled, name: str, any_jets: bool) -> "Tagger":
    keys, fresh = _checked(tagger, data, any_jets, trained_only=True)
    # Flatness that is measured on the map's own jets is too good, so they go on record.
    record = SeenJets.of(keys[:0], keys[fresh & (np.asarray(data.labels) == 0)], tagger.seen_jets)
    tagger = tagger.with_provenance(all_jets_on_record=tagger.has_all_jets_on_record)
    return replace(with_map(tagger, name, data.reweighted(1.0 * fresh)), seen_jets=record)


def with_working_points(
    tagger: "Tagger",
    data: Labelled,
    targets: Sequence[Target],
    pt_edges: Sequence[float],
    any_jets: bool,
) -> "Tagger":
    require_two_classes(tagger, "a working point")
    if len(pt_edges) and not tagger.inputs.reads_constituents:
        raise JaxtagError(
            "bins of pT are in the sum of a jet's constituents, and this tagger reads only columns"
        )
    # A quantile map follows its own jets too closely for thresholds to be set on them.
    fresh = _checked(tagger, data, any_jets, trained_only=not tagger.decorrelation)[1]
    weights = data.reweighted(1.0 * fresh).weights
    scores = tagger.score(data.jets, any_jets=True)
    pt = np.concatenate([host_pt(jets) for _, jets in in_blocks(data.jets)])
    points, problems = [], []
    for target in dict.fromkeys(targets):
        try:
            points.append(
                WorkingPoint.of(target, data.labels, scores, weights, pt=pt, pt_edges=pt_edges)
            )
        except TooFewJetsError as error:
            problems.append(str(error))
    if problems and not points:
        raise TooFewJetsError("; ".join(problems))
    for problem in problems:
        print(f"{problem}. That working point is left out.")
    return replace(tagger, working_points=tuple(points))


def with_training_scores(tagger: "Tagger", train: Labelled) -> "Tagger":
    """With each class's percentiles of the score on record, against which a test can show overtraining."""
    if len(tagger.classes) != 2:
        return tagger
    some = train.some(JETS_FOR_PERCENTILES).reweighted(
        np.ones(min(len(train.jets), JETS_FOR_PERCENTILES))
    )
    scores, record = tagger.score_and_count(some.jets)[0], {}
    for label, name in enumerate(TRAINING_SCORES):
        if (
            own := (np.asarray(some.labels) == label) & (some.weights > 0) & ~np.isnan(scores)
        ).any():
            found = np.percentile(
                scores[own], range(101), weights=some.weights[own], method="inverted_cdf"
            )
            record[name] = {
                "jets": round(effective_count(some.weights[own])),
                "percentiles": [float(f"{x:.6g}") for x in found],
            }
    return tagger.with_provenance(**record)


def _checked(
    tagger: "Tagger", data: Labelled, any_jets: bool, trained_only: bool
) -> tuple[np.ndarray, Bool[np.ndarray, " jets"]]:
    """The jets' keys, and which of them to use: a tagger scores its own training jets too well."""
    tagger.require_weights()
    labels = np.asarray(data.labels)
    if labels.shape != (len(data.jets),) or not np.isin(labels, (0, 1)).all():
        raise JaxtagError("need a label for each jet: 1 for signal and 0 for background")
    check, parts = DomainCheck(tagger.domain, inputs=tagger.inputs, any_jets=any_jets), []
    for _, jets in in_blocks(data.jets):
        check(jets)
        parts.append(keys_for(tagger.inputs, jets))
    keys, record = np.concatenate(parts), tagger.seen_jets
    counted = data.reweighted(np.ones(len(keys))).weights != 0
    seen = counted & (record.recognises(keys, trained_only=trained_only) if record else False)
    leaves_out = record and record.share == 1 and (counted & ~seen).sum() >= FEWEST_FRESH_JETS
    if seen.any():
        outcome = "they are left out" if leaves_out else "the result is biased: use other jets"
        print(
            f"The tagger was fitted to at least {seen.sum():,} of these {counted.sum():,} jets, so {outcome}."
        )
    return keys, counted & (~seen | (not leaves_out))
