"""Other layouts of constituents, as the padded pT, η, φ and mass that `Jets` holds."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient

from jaxtag.errors import BadJetError, JaxtagError

MAX_CONSTITUENTS = 4096
NEGLIGIBLE_MASS = 1e-7  # as a share of the momentum
ROUNDING = 0.01  # E² − p² in float32 can leave a mass this far below 0, as a share of the energy

SPELLINGS = {
    "pt": ("pt",),
    "eta": ("eta",),
    "phi": ("phi",),
    "mass": ("mass", "m", "M"),
    "px": ("px",),
    "py": ("py",),
    "pz": ("pz",),
    "energy": ("energy", "E", "e"),
    "pid": ("pid", "pdgId"),
}
# How scikit-hep's vector stores momenta. Beside pt or px, these would be a place or a time.
GEOMETRIC = {"pt": "rho", "mass": "tau", "px": "x", "py": "y", "pz": "z", "energy": "t"}
POLAR, CARTESIAN = ("pt", "eta", "phi"), ("px", "py", "pz", "energy")


def choose_columns(names: list[str]) -> dict[str, str]:
    """Of the names on offer, the one to use for each of our coordinates, and for ``pid``."""
    found = {
        ours: name
        for ours, options in SPELLINGS.items()
        for name in reversed(options)
        if name in names
    }
    if "pt" not in found and "px" not in found:
        found = {ours: name for ours, name in GEOMETRIC.items() if name in names} | found
    if all(name in found for name in POLAR) and ("mass" in found or "energy" not in found):
        wanted: tuple[str, ...] = (*POLAR, "mass")
    elif all(name in found for name in CARTESIAN):
        wanted = CARTESIAN
    elif all(name in found for name in POLAR):
        wanted = (*POLAR, "energy")
    else:
        raise JaxtagError(
            f"need pt, eta and phi, or px, py, pz and energy per constituent; found {', '.join(names) or 'none'}"
        )
    return {name: found[name] for name in (*wanted, "pid") if name in found}


def as_arrays(columns: dict[str, Any], xp: Any, dtype: Any) -> dict[str, Any]:
    """The columns that are not None, as arrays of one shape."""
    arrays = {}
    for name, values in columns.items():
        if values is None:
            continue
        try:
            values = np.ma.filled(values, 0) if np.ma.isMaskedArray(values) else values
            arrays[name] = xp.asarray(values, np.int32 if name == "pid" else dtype)
        except (TypeError, ValueError) as error:
            raise JaxtagError(
                f"{name} is not a rectangular array of numbers: pad it with zeros, or use Jets.from_awkward"
            ) from error
    shapes = {name: array.shape for name, array in arrays.items()}
    if len(set(shapes.values())) > 1 or not all(len(shape) in (1, 2) for shape in shapes.values()):
        raise JaxtagError(f"jets need arrays of one shape, (jets, constituents), not {shapes}")
    return arrays


def polar(px: Any, py: Any, pz: Any, energy: Any) -> dict[str, Any]:
    """pT, η, φ and mass. Inside JAX, padding has zero gradients."""
    xp: Any = np if isinstance(px, np.ndarray) else jnp
    padding = (px == 0) & (py == 0)
    if xp is np and (on_beam := np.atleast_2d(padding & ((pz != 0) | (energy != 0)))).any():
        jet, constituent = np.argwhere(on_beam)[0]
        raise BadJetError(
            jet,
            f"constituent {constituent}: it has energy but no pT, and would be taken for padding",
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
        raise BadJetError(
            int(count.argmax()),
            f"with {count.max()} constituent slots, is past the limit of {MAX_CONSTITUENTS}",
        )


def pad_awkward(array: Any) -> dict[str, np.ndarray]:
    """A list of constituent records per jet. A missing jet is empty, and a missing record is padding."""
    import awkward as ak

    columns = {ours: array[name] for ours, name in choose_columns(ak.fields(array)).items()}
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
    return pad(counts[0], {name: np.ma.filled(values, 0) for name, values in flat.items()})
