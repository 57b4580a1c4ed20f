"""Other layouts of constituents, as the padded pT, η, φ and mass that `Jets` holds."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient

from jaxtag._utils.errors import (
    BadConstituentError,
    BadJetError,
    JaxtagError,
    TooManyConstituentsError,
)
from jaxtag.jets.column_names import CARTESIAN, MOMENTA, choose_columns
from jaxtag.jets.pdg_ids import are_pdg_ids, masses, pdg_ids, whole_ids

MAX_CONSTITUENTS = 4096
NEGLIGIBLE_MASS = 1e-7  # as a share of the momentum
ROUNDING = 0.01  # E² − p² in float32 can leave a mass this far below 0, as a share of the energy

FEWEST_IDS = 5
PLACEHOLDERS = (-99, -999, -9999, -99999)


def as_arrays(columns: dict[str, Any], xp: Any, dtype: Any) -> dict[str, Any]:
    """The columns that are not None, as arrays of one shape. On the host, placeholders become zeros."""
    arrays = {}
    for name, values in columns.items():
        if values is None:
            continue
        try:
            values = np.ma.filled(values, 0) if np.ma.isMaskedArray(values) else values
            arrays[name] = xp.asarray(values, None if name == "pid" else dtype)
        except (TypeError, ValueError) as error:
            raise JaxtagError(
                f"{name} is not a rectangular array of numbers: pad it with zeros, or use Jets.from_awkward"
            ) from error
    shapes = {name: array.shape for name, array in arrays.items()}
    if len(set(shapes.values())) > 1 or not all(len(shape) in (1, 2) for shape in shapes.values()):
        raise JaxtagError(f"jets need arrays of one shape, (jets, constituents), not {shapes}")
    if xp is np:
        arrays, _ = clear_padding(arrays)
    if "pid" in arrays:
        pid = arrays["pid"]
        if pid.dtype.kind == "f":  # whatever the padding holds, it is no id
            pid = xp.where(arrays["pt" if "pt" in arrays else "energy"] == 0, 0, pid)
        arrays["pid"] = whole_ids(pid) if xp is np else pid.astype(np.int32)
    return arrays


def extra_columns(columns: Mapping[str, Any], shape: tuple[int, ...]) -> dict[str, Any]:
    """The columns as float32 arrays of this shape, so that ``grad`` takes them. A masked value becomes NaN."""
    arrays = {}
    for name, values in columns.items():
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(float), np.nan)
        try:
            values = values if isinstance(values, jax.Array) else np.asarray(values)
        except ValueError as error:
            raise JaxtagError(f"{name} is not a rectangular array: pad it like pt") from error
        if values.dtype.kind not in "biuf" or values.shape != shape:
            raise JaxtagError(
                f"{name} must hold numbers in the shape {shape}, not {values.dtype} in {values.shape}"
            )
        arrays[name] = values.astype(np.float32, copy=False)
    return arrays


def clear_padding(columns: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], int]:
    """The columns with zeros in every slot that a ``mask`` leaves out, or that holds a placeholder.

    A placeholder is a pT or energy such as −999, or coordinates that are all NaN or all one negative
    number. The count is of those. A single bad value is no placeholder, and is refused later.
    """
    columns = dict(columns)
    size, mask = columns["pt" if "pt" in columns else "energy"], columns.pop("mask", None)
    if mask is not None:
        _require_mask(mask, size > 0)
        kept = mask > 0
        columns = {name: np.where(kept, values, 0) for name, values in columns.items()}
        size = np.where(kept, size, 0)
    if size.min(initial=0) >= 0:
        return columns, 0
    names = ("eta" if "eta" in columns else "rapidity", "phi") if "pt" in columns else CARTESIAN[:3]
    others = np.array([columns[name] for name in names])
    empty = (
        np.isin(size, PLACEHOLDERS)
        | (np.isnan(size) & np.isnan(others).all(axis=0))
        | ((size < 0) & (others == size[None]).all(axis=0))
    )
    return {name: np.where(empty, 0, x) for name, x in columns.items()}, int(empty.sum())


def _require_mask(mask: np.ndarray, has_momentum: np.ndarray) -> None:
    # −1 marks no constituent either: in PELICAN's files it is a beam.
    if mask.dtype != bool and (wrong := (mask != 0) & (np.abs(mask) != 1)).any():
        raise JaxtagError(f"the mask must hold 1 or 0, not {mask[wrong][0]:g}")
    kept = mask == 1
    drops_all = kept.any() and has_momentum.any() and not (kept & has_momentum).any()
    # Padding follows the constituents, so no true mask leaves out every jet's first slot.
    drops_first = (
        mask.ndim == 2 and kept[:, -1:].any() and not kept[:, 0].any() and has_momentum[:, 0].all()
    )
    if drops_all or drops_first:
        raise JaxtagError(
            "the mask seems to mark the padding, and must mark the constituents: invert it"
        )


def polar(px: Any, py: Any, pz: Any, energy: Any) -> dict[str, Any]:
    """pT, η, φ and mass. Inside JAX, padding has zero gradients."""
    xp: Any = np if isinstance(px, np.ndarray) else jnp
    padding = (px == 0) & (py == 0)
    if xp is np and (on_beam := np.atleast_2d(padding & ((pz != 0) | (energy != 0)))).any():
        jet, constituent = np.argwhere(on_beam)[0]
        raise BadConstituentError(
            jet, constituent, "it has energy but no pT, and would be taken for padding"
        )
    px = xp.where(padding, 1, px)
    pt = xp.sqrt(px**2 + py**2)
    mass = invariant_mass(energy, xp.sqrt(pt**2 + pz**2))
    columns = {"pt": pt, "eta": xp.arcsinh(pz / pt), "phi": xp.arctan2(py, px), "mass": mass}
    if xp is np and not padding.any():
        return columns
    return {name: xp.where(padding, 0, values) for name, values in columns.items()}


def invariant_mass(energy: Any, momentum: Any) -> Any:
    """On the host, negative where the energy falls short of the momentum, as in FastJet."""
    square = (energy - momentum) * (abs(energy) + momentum)
    if isinstance(square, np.ndarray):
        return np.sign(square) * np.sqrt(abs(square))
    # A mass of exactly 0 has no gradient to pass on. A negligible one passes on that of m².
    floor = (NEGLIGIBLE_MASS * jnp.maximum(momentum, 1e-9)) ** 2
    return jnp.sqrt(stop_gradient(jnp.maximum(square, floor)) + (square - stop_gradient(square)))


def with_energy(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For px, py and pz with a mass or alone, the energy in the mass's place. Placeholders stay such."""
    if "px" not in columns or "energy" in columns:
        return columns
    px, py, pz, mass = (np.asarray(columns.get(x, 0), float) for x in (*CARTESIAN[:3], "mass"))
    square = px**2 + py**2 + pz**2
    with np.errstate(invalid="ignore"):
        energy = np.sqrt(square + np.where(square > 0, mass * abs(mass), 0))
    energy = np.where((px < 0) & (px == py) & (py == pz), px, energy)
    return {name: x for name, x in columns.items() if name != "mass"} | {"energy": energy}


def without_rapidity(columns: dict[str, Any]) -> dict[str, Any]:
    """η and the mass in its place. Without an energy or a mass, the mass is that of the particle's type."""
    if "rapidity" not in columns:
        return columns
    columns = dict(columns)
    pt, rapidity = (np.asarray(x, float) for x in (columns["pt"], columns.pop("rapidity")))
    with np.errstate(all="ignore"):  # what is not finite is refused later, by jet
        if (energy := columns.pop("energy", None)) is not None:
            mass = np.sqrt(((energy / np.cosh(rapidity)) ** 2 - pt**2).clip(0))
        elif (mass := columns.get("mass")) is None:
            mass = np.zeros_like(pt) if columns.get("pid") is None else masses(columns["pid"])
        eta = np.arcsinh(np.sinh(rapidity) * np.sqrt(1 + (mass / pt) ** 2))
    return columns | {"eta": np.where(pt == 0, 0, eta), "mass": mass}


def without_half_precision_noise(arrays: dict[str, np.ndarray]) -> np.ndarray:
    """The masses, with 0 for those that rounding a four-vector to float16 gives by itself, of either sign."""
    pt, eta, mass = (arrays[name] for name in ("pt", "eta", "mass"))
    noise = np.sqrt(np.finfo(np.float16).eps * (2 + abs(eta)), dtype=float) * pt * np.cosh(eta)
    return np.where(abs(mass) < noise, 0, mass)


def pad(count: np.ndarray, flat: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Constituents that lie end to end, ``count[i]`` for jet i, as zero-padded rows."""
    require_few_enough(count)
    real = np.arange(count.max(initial=0)) < count[:, None]
    padded = {name: np.zeros(real.shape, values.dtype) for name, values in flat.items()}
    for name, values in flat.items():
        padded[name][real] = values
    return padded


def require_few_enough(count: np.ndarray) -> None:
    if count.max(initial=0) > MAX_CONSTITUENTS:
        raise TooManyConstituentsError(
            int(count.argmax()),
            f"with {count.max()} constituent slots, is past the limit of {MAX_CONSTITUENTS}",
        )


def pad_awkward(array: Any) -> tuple[dict[str, np.ndarray], ...]:
    """The coordinates, particle inputs and jet inputs. A missing jet is empty, and a missing record is padding."""
    import awkward as ak

    lists = [name for name in ak.fields(array) if array[name].ndim > 1]  # the others are per jet
    plain = {
        name.removeprefix("part_"): name for name in lists or ak.fields(array)
    }  # weaver's prefix
    names = {ours: plain[name] for ours, name in choose_columns(list(plain)).items()}
    columns = {ours: array[name] for ours, name in names.items()}
    if any(values.ndim != 2 for values in columns.values()):
        raise JaxtagError(
            f"need a list of constituents for each jet, not {array.type}: flatten events into jets first"
        )
    counts = [ak.to_numpy(ak.fill_none(ak.num(values), 0)) for values in columns.values()]
    if any((count != counts[0]).any() for count in counts):
        raise JaxtagError("the fields' lists differ in length")
    flat = {name: ak.to_numpy(ak.flatten(values)) for name, values in columns.items()}
    missing = np.array([np.ma.getmaskarray(values) for values in flat.values()])
    if (partly := missing.any(axis=0) & ~missing.all(axis=0)).any():
        jet = np.searchsorted(np.cumsum(counts[0]), partly.argmax(), side="right")
        raise BadJetError(int(jet), "one constituent: some of its fields are None")
    parts, _ = clear_padding(with_energy({name: np.ma.filled(x, 0) for name, x in flat.items()}))
    momenta = {name: x for name, x in parts.items() if name in (*MOMENTA, "eta", "rapidity", "phi")}
    if "pid" in parts:
        refuse_own_codes(parts["pid"][parts["pt" if "pt" in parts else "energy"] != 0])
    pid = pdg_ids(parts)

    per_particle, per_jet = {}, {}
    for name in (
        x for x in ak.fields(array) if x not in names.values() or x == names.get("charge")
    ):
        values = array[name]
        if ak.fields(values) or values.ndim > 2 or "string" in str(values.type):
            continue
        if values.ndim == 1:
            per_jet[name] = ak.to_numpy(values)
        elif np.array_equal(ak.to_numpy(ak.fill_none(ak.num(values), 0)), counts[0]):
            per_particle[name] = ak.to_numpy(ak.flatten(values))
    return (
        pad(counts[0], without_rapidity(momenta if pid is None else momenta | {"pid": pid})),
        pad(counts[0], extra_columns(per_particle, (counts[0].sum(),))),
        per_jet,
    )


def refuse_own_codes(pid: np.ndarray) -> None:
    """Zeros alone are unknown neutrals, 1 and 2 alone a forward jet of CMS, and a handful of ids tell nothing."""
    if len(pid) < FEWEST_IDS or are_pdg_ids(pid):
        return
    if pid.any() and not np.isin(pid, (1, 2)).all():
        raise JaxtagError(
            f"pid must hold PDG ids, but has the codes {np.unique(pid)[:14].tolist()}: translate them, or leave it out"
        )
