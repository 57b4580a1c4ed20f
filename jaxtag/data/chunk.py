"""`Chunk`: some of a file's jets, checked, and in jaxtag's coordinates and units."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxtag._utils.errors import BadJetError, JaxtagError
from jaxtag.data.extra_columns import Extras, split_extras
from jaxtag.data.formats.source import Batch, Ragged
from jaxtag.data.layout import Layout
from jaxtag.data.options import PER_JET, ReadOptions
from jaxtag.data.table import JetTable, constituent_columns, jet_inputs_among
from jaxtag.jets import Jets
from jaxtag.jets.column_names import CARTESIAN, TYPE_FLAGS
from jaxtag.jets.conversions import clear_padding, extra_columns, pad, require_few_enough
from jaxtag.jets.pdg_ids import masses, pdg_ids

MOMENTA = ("pt", "px", "py", "pz", "energy", "mass")
GEV_PER_MEV = 1e-3
EXTRA = "+"  # marks an extra column among the coordinates, whose names it may share
CONSTITUENTS_PER_PASS = 2**15  # so that a conversion's temporaries stay in the cache
PLACEHOLDER_NOTE = "slots hold NaN or a placeholder such as −999, and were taken as padding"
EMPTY_NOTE = "list entries are masked or have no momentum, and were taken as padding"


@dataclass(frozen=True, eq=False)
class Chunk:
    """It keeps the file's form, padded or not, and makes the other only if that is asked for."""

    stored: Jets | JetTable
    columns: dict[str, np.ndarray]
    """One value per jet, such as ``label``."""
    has_mass: bool = True

    def __len__(self) -> int:
        return len(self.stored)

    @cached_property
    def jets(self) -> Jets:
        if isinstance(self.stored, JetTable):
            return self.table.to_jets()
        per_jet = extra_columns(jet_inputs_among(self.columns), (len(self),))
        return replace(self.stored, jet_inputs=per_jet)

    @cached_property
    def counts(self) -> Int[np.ndarray, " jets"]:
        return (
            self.stored.count
            if isinstance(self.stored, JetTable)
            else np.count_nonzero(self.stored.pt, axis=1)
        )

    @property
    def table(self) -> JetTable:
        if isinstance(self.stored, JetTable):
            return replace(self.stored, columns=self.columns)
        table = JetTable.from_jets(self.stored)
        if not self.has_mass:
            del table.constituents["mass"]
        return replace(table, columns=self.columns)

    def select(self, keep: Bool[np.ndarray, " jets"]) -> "Chunk":
        if keep.all():
            return self
        stored = self.stored[keep] if isinstance(self.stored, Jets) else self.stored.select(keep)
        return Chunk(stored, {name: x[keep] for name, x in self.columns.items()}, self.has_mass)

    def emptied(self) -> "Chunk":
        """The same columns, and no jets."""
        return self.select(np.zeros(len(self), bool))


def make_chunk(
    batch: Batch, layout: Layout, extras: Extras, options: ReadOptions
) -> tuple[Chunk, Counter[str]]:
    """And notes of the entries that were taken as padding."""
    for name, values in batch.items():
        if _values(values).dtype.kind not in "biuf":
            advice = "".join(
                f": save it as numbers, or pass --ignore {x}"
                for x in PER_JET
                if layout.per_jet.get(x) == name
            )
            raise JaxtagError(f"{name} must hold numbers, not {_values(values).dtype}{advice}")
    parts = _missing_as_padding(
        {ours: batch[theirs] for ours, theirs in layout.constituents.items()}
    )
    first, columns, mev = (
        next(iter(parts.values())),
        _per_jet(batch, layout, options.check_labels),
        options.mev,
    )
    per_particle, per_jet = split_extras(batch, extras, first)
    parts |= {EXTRA + name: x for name, x in per_particle.items()}
    columns |= per_jet
    has_mass = bool({"mass", "energy", "rapidity"} & set(parts))
    if (
        "mask" in parts
        and not isinstance(parts["mask"], Ragged)
        and parts["mask"].shape[1:] in ((), (1,))
    ):
        parts["mask"] = _for_each_slot(parts["mask"].ravel(), first)

    if isinstance(first, Ragged):
        if not all(
            isinstance(x, Ragged)
            and np.array_equal(x.sizes, first.sizes)
            and len(x.flat) == first.sizes.sum()
            for x in parts.values()
        ):
            raise JaxtagError(
                f"the lists of {', '.join(layout.constituents.values())} differ in length"
            )
        sizes = first.sizes
        flat, placeholders = clear_padding({name: x.flat for name, x in parts.items()})
    else:
        if len({x.shape for x in parts.values()}) > 1:
            shapes = {name: batch[name].shape[1] for name in layout.constituents.values()}
            raise JaxtagError(
                f"its arrays need one shape, but their rows have the lengths {shapes}"
            )
        parts, placeholders = clear_padding(parts)
        # With nothing costly to compute, padding does no harm.
        if "eta" in parts and "energy" not in parts:
            chunk = Chunk(_to_jets(parts, mev), columns, has_mass)
            require_few_enough(chunk.counts)
            return chunk, Counter({PLACEHOLDER_NOTE: placeholders})
        sizes, flat = _without_padding(parts)

    require_few_enough(sizes)
    try:
        starts = range(0, max(sizes.sum(), 1), CONSTITUENTS_PER_PASS)
        pieces = (
            {name: x[start : start + CONSTITUENTS_PER_PASS] for name, x in flat.items()}
            for start in starts
        )
        converted = [_arrays(_to_jets(piece, mev), has_mass) for piece in pieces]
    except BadJetError:
        _to_jets(pad(sizes, flat), mev)  # to name the jet, and the constituent within it
        raise
    arrays = {name: np.concatenate([piece[name] for piece in converted]) for name in converted[0]}
    if len(empty := np.flatnonzero(arrays["pt"] == 0)):
        sizes = sizes - np.bincount(
            np.searchsorted(np.cumsum(sizes), empty, side="right"), minlength=len(sizes)
        )
        arrays = {name: np.delete(x, empty) for name, x in arrays.items()}
    notes = {PLACEHOLDER_NOTE: placeholders, EMPTY_NOTE: max(len(empty) - placeholders, 0)}
    return Chunk(JetTable(sizes, arrays), columns, has_mass), Counter(notes)


def _for_each_slot(per_jet: np.ndarray, like: Any) -> Any:
    if isinstance(like, Ragged):
        return like._replace(flat=np.repeat(per_jet, like.sizes))
    return np.broadcast_to(per_jet[:, None], like.shape)


def _without_padding(
    parts: dict[str, np.ndarray],
) -> tuple[Int[np.ndarray, " jets"], dict[str, np.ndarray]]:
    """A few rows at a time, since the columns may be interleaved in memory."""
    jets, width = next(iter(parts.values())).shape
    step, sizes, pieces = max(CONSTITUENTS_PER_PASS // max(width, 1), 1), [], []
    for start in range(0, jets, step):
        rows = {name: np.ascontiguousarray(x[start : start + step]) for name, x in parts.items()}
        real = np.logical_or.reduce(
            [rows[name] != 0 for name in (("pt",) if "pt" in rows else CARTESIAN)]
        )
        slots = np.flatnonzero(real)
        sizes.append(np.diff(np.searchsorted(slots, width * np.arange(len(real) + 1))))
        pieces.append({name: x.take(slots) for name, x in rows.items()})
    return np.concatenate(sizes), {
        name: np.concatenate([x[name] for x in pieces]) for name in parts
    }


def _values(column: Any) -> np.ndarray:
    return column.flat if isinstance(column, Ragged) else column


def _missing_as_padding(parts: dict[str, Any]) -> dict[str, Any]:
    """A constituent may be missing, as ``ak.pad_none`` leaves it, but not a part of one."""
    masks = {name: np.ma.getmask(_values(x)) for name, x in parts.items()}
    fullest = max(masks, key=lambda name: masks[name].sum())
    if masks[fullest].any() and not all(np.array_equal(x, masks[fullest]) for x in masks.values()):
        raise JaxtagError(f"{fullest} has missing values")
    return {
        name: x._replace(flat=np.ma.filled(x.flat, 0))
        if isinstance(x, Ragged)
        else np.ma.filled(x, 0)
        for name, x in parts.items()
    }


def _arrays(jets: Jets, has_mass: bool) -> dict[str, Any]:
    return {name: x for name, x in constituent_columns(jets).items() if has_mass or name != "mass"}


def _to_jets(parts: dict[str, np.ndarray], mev: bool) -> Jets:
    columns = {
        name: parts[name] * np.float64(GEV_PER_MEV) if mev else parts[name]
        for name in MOMENTA
        if name in parts
    }
    types = {name: parts[name] for name in ("pid", "charge", *TYPE_FLAGS) if name in parts}
    for name, values in types.items():
        # Padding may hold anything, which must not pass for a bad id or a wrong charge.
        if "pt" in parts and (values.dtype.kind == "f" or "charge" in types):
            types[name] = np.where(parts["pt"] == 0, 0, values)
    columns |= {name: parts[name] for name in ("eta", "phi") if name in parts} | {
        "pid": pdg_ids(types)
    }
    if "rapidity" in parts:
        columns |= _from_rapidity(parts["rapidity"], columns.pop("energy", None), columns)
    extras = {name[1:]: x for name, x in parts.items() if name.startswith(EXTRA)}
    return Jets.from_columns(columns, extras)


def _from_rapidity(
    rapidity: Float[np.ndarray, " *shape"], energy: Any, columns: dict[str, Any]
) -> dict[str, Any]:
    """η and the mass, which without an energy or a mass in the file is that of the particle's type."""
    pt = columns["pt"]
    with np.errstate(all="ignore"):  # what is not finite is refused later, by jet
        if energy is not None:
            mass = np.sqrt(((energy / np.cosh(rapidity)) ** 2 - pt**2).clip(0))
        else:
            mass = columns.get(
                "mass", np.zeros_like(pt) if columns["pid"] is None else masses(columns["pid"])
            )
        return {"eta": np.arcsinh(np.sinh(rapidity) * np.sqrt(1 + (mass / pt) ** 2)), "mass": mass}


def _per_jet(batch: Batch, layout: Layout, check_labels: bool) -> dict[str, np.ndarray]:
    def known(name: str) -> Any:
        """A missing number becomes NaN, which the checks below refuse."""
        values = batch[name]
        if np.ma.is_masked(values):
            return values.astype(float).filled(np.nan)
        return values if isinstance(values, Ragged) else np.asarray(values)

    columns = {ours: known(theirs) for ours, theirs in layout.per_jet.items()}
    if layout.one_hot:
        columns["label"] = np.stack([known(name) for name in layout.one_hot], axis=1)
    for name, values in columns.items():
        if isinstance(values, Ragged) and len(set(values.sizes)) == 1:
            values = values.flat.reshape(len(values.sizes), -1)
        if isinstance(values, Ragged) or (values.shape[1:] not in ((), (1,)) and name != "label"):
            raise JaxtagError(
                f"its {name} is not one number per jet: name another with --columns, or pass --ignore {name}"
            )
        columns[name] = values[:, 0] if values.shape[1:] == (1,) else values
    if "label" in columns:
        try:
            columns["label"] = _class_numbers(columns["label"])
        except BadJetError:
            if check_labels:
                raise
            if (label := columns["label"]).ndim == 2:
                columns["label"] = np.where(label.sum(axis=1) == 1, label.argmax(axis=1), -1)
        if layout.marks_background:
            columns["label"] = 1 - columns["label"]
    if "event" in columns:
        columns["event"] = _event_numbers(columns["event"])
    if "weight" in columns and not np.isfinite(columns["weight"]).all():
        jet = int(np.isfinite(columns["weight"]).argmin())
        raise BadJetError(jet, f"its weight is {columns['weight'][jet]}")
    return columns


def _not_whole(values: Float[np.ndarray, " jets"], limit: int) -> Bool[np.ndarray, " jets"]:
    return ~(np.abs(values) < limit) | (values != np.floor(values))


def _event_numbers(event: np.ndarray) -> Int[np.ndarray, " jets"]:
    """As integers, which unlike floats can join those of any other file exactly."""
    if event.dtype.kind != "f":
        return event
    if (wrong := _not_whole(event, 2**63)).any():
        raise BadJetError(
            int(wrong.argmax()),
            f"its event number is {event[wrong.argmax()]}: --ignore event leaves them out",
        )
    return event.astype(np.int64)


def _class_numbers(label: np.ndarray) -> Int[np.ndarray, " jets"]:
    if label.ndim == 2:
        if (
            wrong := ((label == 1).sum(axis=1) != 1) | (np.count_nonzero(label, axis=1) != 1)
        ).any():
            raise BadJetError(
                int(wrong.argmax()), "its one-hot label does not mark exactly one class"
            )
        label = label.argmax(axis=1)
    if label.dtype.kind == "f" and (wrong := _not_whole(label, 2**31)).any():
        raise BadJetError(
            int(wrong.argmax()), f"its label is {label[wrong.argmax()]}, not a whole number"
        )
    return label if label.dtype == np.int8 else label.astype(np.int32)
