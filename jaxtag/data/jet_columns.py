"""A batch's labels, weights and event numbers, checked."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxtag._utils.errors import BadJetError, JaxtagError
from jaxtag.data.formats.source import Batch, Ragged
from jaxtag.data.layout import Layout
from jaxtag.data.options import IDENTIFIERS


def jet_columns(batch: Batch, layout: Layout, check_labels: bool) -> dict[str, np.ndarray]:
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
    for name in columns.keys() & {*IDENTIFIERS, "jet_index"}:
        columns[name] = whole_numbers(name, columns[name])
    if "weight" in columns and not np.isfinite(columns["weight"]).all():
        jet = int(np.isfinite(columns["weight"]).argmin())
        raise BadJetError(jet, f"its weight is {columns['weight'][jet]}")
    return columns


def _not_whole(values: Float[np.ndarray, " jets"], limit: int) -> Bool[np.ndarray, " jets"]:
    return ~(np.abs(values) < limit) | (values != np.floor(values))


def whole_numbers(name: str, values: np.ndarray) -> Int[np.ndarray, " jets"]:
    """As integers, which unlike floats can join those of any other file exactly."""
    if values.dtype.kind != "f":
        return values
    if (wrong := _not_whole(values, 2**63)).any():
        raise BadJetError(
            int(wrong.argmax()),
            f"its {name} number is {values[wrong.argmax()]}: --ignore {name} leaves them out",
        )
    return values.astype(np.int64)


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
