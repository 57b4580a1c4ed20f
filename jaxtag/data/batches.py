"""From a batch of a file's columns to a `Chunk`."""

from collections import Counter
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from jaxtag._utils.errors import BadConstituentError, JaxtagError
from jaxtag.data.chunk import Chunk
from jaxtag.data.extra_columns import Extras, split_extras
from jaxtag.data.formats.source import Batch, Ragged, for_each_slot, rows_of, values_of, with_values
from jaxtag.data.jet_columns import jet_columns
from jaxtag.data.layout import Layout
from jaxtag.data.options import PER_JET, ReadOptions
from jaxtag.data.table import JetTable, constituent_columns
from jaxtag.jets import Jets
from jaxtag.jets.column_names import CARTESIAN, MOMENTA, POLAR, TYPE_FLAGS
from jaxtag.jets.container import MAX_ETA
from jaxtag.jets.conversions import (
    clear_padding,
    require_few_enough,
    with_energy,
    without_rapidity,
)
from jaxtag.jets.pdg_ids import pdg_ids

GEV_PER_MEV = 1e-3
EXTRA = "+"  # marks an extra column among the coordinates, whose names it may share
PLACEHOLDER_NOTE = "slots hold NaN or a placeholder such as −999, and were taken as padding"
EMPTY_NOTE = "list entries are masked or have no momentum, and were taken as padding"

Parts = dict[str, np.ndarray]


def make_chunk(
    batch: Batch, layout: Layout, extras: Extras, options: ReadOptions
) -> tuple[Chunk, Counter[str]]:
    """And notes of the entries that were taken as padding. With ``options.cluster``, its rows are events."""
    parts, columns = _checked_columns(batch, layout, extras, options.check_labels)
    if not parts:  # a table
        rows = np.zeros(rows_of(next(iter(batch.values()))), np.int32)
        return Chunk(
            JetTable(rows, dict.fromkeys(POLAR, np.zeros(0, np.float32))), columns
        ), Counter()
    has_mass = bool({"mass", "energy", "rapidity"} & set(parts))
    first = next(iter(parts.values()))
    parts = {name: values_of(x) for name, x in parts.items()}
    # With nothing costly to compute, padding does no harm.
    stays_padded = "eta" in parts and "energy" not in parts and not options.cluster
    sizes = first.sizes if isinstance(first, Ragged) else None
    if sizes is None and not stays_padded and "mask" not in parts:  # which is judged by its rows
        sizes, parts = _without_padding(parts)
    parts, placeholders = clear_padding(with_energy(parts))
    if sizes is None and stays_padded:
        chunk = Chunk(_to_jets(parts, options.mev), columns, has_mass)
        require_few_enough(chunk.counts)
        return chunk, Counter({PLACEHOLDER_NOTE: placeholders})
    if sizes is None:
        sizes, parts = _without_padding(parts)

    if options.cluster:
        if (on_beam := _on_beam(parts)).any():
            parts = {name: np.where(on_beam, 0, x) for name, x in parts.items()}
    else:
        require_few_enough(sizes)
    try:
        arrays = constituent_columns(_to_jets(parts, options.mev))
    except BadConstituentError as error:  # of one long jet
        jet = int(np.searchsorted(np.cumsum(sizes), error.constituent, side="right"))
        place = error.constituent - int(sizes[:jet].sum())
        raise BadConstituentError(jet, place, error.fault) from None
    if not has_mass:
        del arrays["mass"]
    if empty := len(kept := arrays["pt"] != 0) - np.count_nonzero(kept):
        owners = np.searchsorted(np.cumsum(sizes), np.flatnonzero(~kept), side="right")
        sizes = sizes - np.bincount(owners, minlength=len(sizes))
        arrays = {name: x[kept] for name, x in arrays.items()}
    notes = {PLACEHOLDER_NOTE: placeholders, EMPTY_NOTE: max(empty - placeholders, 0)}
    return Chunk(JetTable(sizes, arrays), columns, has_mass), Counter(notes)


def _checked_columns(
    batch: Batch, layout: Layout, extras: Extras, check_labels: bool
) -> tuple[dict[str, Any], Parts]:
    """Those of the constituents, all of one form, and those of the jets."""
    for name in (*layout.names(), *extras.names()):
        if (dtype := values_of(batch[name]).dtype).kind not in "biuf":
            advice = "".join(
                f": save it as numbers, or pass --ignore {x}"
                for x in PER_JET
                if layout.per_jet.get(x) == name
            )
            raise JaxtagError(f"{name} must hold numbers, not {dtype}{advice}")
    parts = _missing_as_padding({ours: batch[x] for ours, x in layout.constituents.items()})
    first: Any = next(iter(parts.values()), None)
    columns = jet_columns(batch, layout, check_labels)
    per_particle, per_jet = split_extras(batch, extras, first)
    parts |= {EXTRA + name: x for name, x in per_particle.items()}
    if isinstance(mask := parts.get("mask"), np.ndarray) and mask.shape[1:] in ((), (1,)):
        parts["mask"] = with_values(first, for_each_slot(mask.ravel(), first))

    names = layout.constituents.values()
    if any(isinstance(x, Ragged) for x in parts.values()):
        if not all(
            isinstance(x, Ragged)
            and np.array_equal(x.sizes, first.sizes)
            and x.flat.shape == (first.sizes.sum(),)
            for x in parts.values()
        ):
            raise JaxtagError(f"the lists of {', '.join(names)} differ in length")
    elif len({x.shape for x in parts.values()}) > 1:
        shapes = {name: batch[name].shape[1] for name in names}
        raise JaxtagError(f"its arrays need one shape, but their rows have the lengths {shapes}")
    return parts, columns | per_jet


def _missing_as_padding(parts: dict[str, Any]) -> dict[str, Any]:
    """A constituent may be missing, as ``ak.pad_none`` leaves it, but not a part of one."""
    masks = {name: np.ma.getmask(values_of(x)) for name, x in parts.items()}
    fullest = max(masks, key=lambda name: masks[name].sum(), default=None)
    if (
        fullest
        and masks[fullest].any()
        and not all(np.array_equal(x, masks[fullest]) for x in masks.values())
    ):
        raise JaxtagError(f"{fullest} has missing values")
    return {
        name: x._replace(flat=np.ma.filled(x.flat, 0))
        if isinstance(x, Ragged)
        else np.ma.filled(x, 0)
        for name, x in parts.items()
    }


def _without_padding(parts: Parts) -> tuple[Int[np.ndarray, " jets"], Parts]:
    from jaxtag._ops.cpu.constituents import filled_slots, gather  # which loads Numba

    names = ["pt"] if "pt" in parts else [name for name in CARTESIAN if name in parts]
    sizes, slots = filled_slots(*(parts[name] for name in names))
    return sizes, {name: gather(x, sizes, slots) for name, x in parts.items()}


def _on_beam(parts: Parts) -> Bool[np.ndarray, " particles"]:
    """An event's remnants can have no pT, and so no direction in which to cluster them."""
    if "px" not in parts:
        return np.abs(parts["eta" if "eta" in parts else "rapidity"]) > MAX_ETA
    return np.abs(parts["pz"]) >= np.hypot(parts["px"], parts["py"], dtype=float) * np.sinh(MAX_ETA)


def _to_jets(parts: Parts, mev: bool) -> Jets:
    columns: dict[str, Any] = {
        name: x for name, x in parts.items() if name in (*MOMENTA, *POLAR, "rapidity")
    }
    if "px" in parts and parts["energy"].dtype != np.float16:
        from jaxtag._ops.cpu.constituents import polar

        if (found := polar(*(parts[name] for name in CARTESIAN))) is not None:
            columns = dict(zip((*POLAR, "mass"), found, strict=True))
    if mev:
        columns |= {
            name: x * np.float64(GEV_PER_MEV) for name, x in columns.items() if name in MOMENTA
        }
    types = {name: parts[name] for name in ("pid", "charge", *TYPE_FLAGS) if name in parts}
    # Padding may hold anything, which must not pass for a bad id or a wrong charge.
    is_doubtful = "charge" in types or any(x.dtype.kind == "f" for x in types.values())
    if is_doubtful and "pt" in columns and not (real := columns["pt"] != 0).all():
        types = {name: np.where(real, x, 0) for name, x in types.items()}
    extras = {name[1:]: x for name, x in parts.items() if name.startswith(EXTRA)}
    return Jets.from_columns(without_rapidity(columns | {"pid": pdg_ids(types)}), extras)
