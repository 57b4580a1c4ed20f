"""Momenta that are stored relative to the jet's, as a curvature, or without their PUPPI weights."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.source import (
    Derived,
    Source,
    for_each_slot,
    rows_of,
    values_of,
    with_columns,
    with_values,
)
from jaxtag.data.layout import require_column
from jaxtag.data.options import AXIS, RELATIVE
from jaxtag.jets.column_names import MOMENTA


def absolute_momenta(
    source: Source, columns: dict[str, str], ignore: Collection[str]
) -> tuple[Source, dict[str, str], list[str]]:
    """And remarks on what the file lacks."""
    given = {ours: x for ours, x in columns.items() if ours in (*RELATIVE, *AXIS)}
    columns = {ours: x for ours, x in columns.items() if ours not in given}
    for ours, theirs in given.items():
        require_column(theirs, ours, source.per_jet if ours in AXIS else source.per_constituent)
    if "puppi_weight" in ignore:
        given.pop("puppi_weight", None)
    remarks, behind = [], [*source.behind]

    def derive(name: str, formula: Callable[..., np.ndarray], *needs: str) -> None:
        nonlocal source
        column = Derived(source.shapes[needs[0]], needs, _on_columns(formula, needs))
        source = with_columns(source, {name: column})
        behind.extend(x for x in needs if x != name)

    for ours, symbol in ("eta", "η"), ("phi", "φ"):
        if f"d{ours}" in given and ours not in columns:
            columns[ours] = given[f"d{ours}"]
            if f"jet_{ours}" in given:
                derive(ours, _shifted, given[f"d{ours}"], given[f"jet_{ours}"])
                columns[ours] = ours
            else:
                remarks.append(f"it has no jet {symbol}, so every jet is put at {symbol} = 0")
    for role, needs in ("pt_share", "jet_pt"), ("q_over_p", "jet_eta"):
        if role in given and "pt" not in columns:
            if needs not in given and not (role == "q_over_p" and "deta" not in given):
                raise JaxtagError(f"{role} gives a pT only with --columns {needs}=NAME")
            if role == "pt_share":
                derive("pt", _scaled, given[role], given[needs])
            else:
                require_column(eta := columns.get("eta", "eta"), "eta", source.per_constituent)
                derive("pt", _pt_of_track, given[role], eta)
            columns["pt"] = "pt"
    if "q_over_p" in given and "charge" not in (*columns, *ignore):
        derive("charge", lambda x: np.sign(np.nan_to_num(x)), given["q_over_p"])
        columns["charge"] = "charge"
    if "puppi_weight" in given:
        if not {"pt", "px"} & set(columns):
            raise JaxtagError("with puppi_weight, name the momenta in --columns too")
        unnamed = [x for x in MOMENTA if x in source.per_constituent and x not in columns]
        for theirs in [columns[x] for x in MOMENTA if x in columns] + unnamed:
            require_column(theirs, "a momentum", source.per_constituent)
            derive(theirs, _scaled, theirs, given["puppi_weight"])
    return replace(source, behind=behind), columns, remarks


def _on_columns(formula: Callable[..., np.ndarray], names: tuple[str, ...]) -> Callable[..., Any]:
    """Columns with a value for each jet are spread over the first one's constituents."""

    def make(first: Any, *others: Any) -> Any:
        like = values_of(first)
        values = [
            for_each_slot(x, first) if isinstance(x, np.ndarray) and x.ndim == 1 else values_of(x)
            for x in others
            if rows_of(x) == rows_of(first)
        ]
        if [x.shape for x in values] != [like.shape] * len(others):
            raise JaxtagError(f"{' and '.join(names)} differ in length")
        with np.errstate(all="ignore"):  # what is not finite is padding, or is refused later
            return with_values(first, formula(like, *values))

    return make


def _shifted(offset: np.ndarray, axis: np.ndarray) -> np.ndarray:
    return np.add(offset, axis, dtype=np.result_type(offset, np.float32))


def _scaled(values: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """A placeholder such as −999 stays what it is. A momentum's negative component has a factor from 0 to 1."""
    scaled = np.multiply(values, factor, dtype=np.result_type(values, np.float32))
    if values.min(initial=0) >= 0:
        return scaled
    return np.where((values < 0) & ((factor < 0) | (factor > 1)), values, scaled)


def _pt_of_track(q_over_p: np.ndarray, eta: np.ndarray) -> np.ndarray:
    return np.where(q_over_p == 0, 0, 1 / (np.abs(q_over_p) * np.cosh(eta, dtype=np.float32)))
