"""Other layouts of constituents, as the padded pT, η, φ and mass that `Jets` holds."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxtag.errors import BadJetError, JaxtagError

MAX_CONSTITUENTS = 4096
ROUNDING = 0.01  # E² − p² in float32 can leave a mass this far below 0, as a share of the energy

# The spellings of scikit-hep's vector, and of Pythia's batches.
SPELLINGS = {
    "pt": ("pt", "rho"),
    "eta": ("eta",),
    "phi": ("phi",),
    "mass": ("mass", "m", "M", "tau"),
    "px": ("px", "x"),
    "py": ("py", "y"),
    "pz": ("pz", "z"),
    "energy": ("energy", "E", "e", "t"),
    "pid": ("pid", "pdgId"),
}
POLAR, CARTESIAN = ("pt", "eta", "phi"), ("px", "py", "pz", "energy")


def choose_columns(names: list[str]) -> dict[str, str]:
    """Of the names on offer, the one to use for each of our coordinates, and for ``pid``."""
    found = {
        ours: name
        for ours, options in SPELLINGS.items()
        for name in reversed(options)
        if name in names
    }
    if all(name in found for name in POLAR) and ("mass" in found or "energy" not in found):
        wanted: tuple[str, ...] = (*POLAR, "mass")
    elif all(name in found for name in CARTESIAN):
        wanted = CARTESIAN
    elif all(name in found for name in POLAR):
        wanted = (*POLAR, "energy")
    else:
        raise JaxtagError(
            f"constituents need pt, eta and phi, or px, py, pz and energy, but there is {', '.join(names) or 'nothing'}"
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
    pt = xp.hypot(px, py)
    mass = invariant_mass(energy, xp.hypot(pt, pz))
    columns = {"pt": pt, "eta": xp.arcsinh(pz / pt), "phi": xp.arctan2(py, px), "mass": mass}
    return {name: xp.where(padding, 0, values) for name, values in columns.items()}


def invariant_mass(energy: Any, momentum: Any) -> Any:
    """Negative where the energy falls short of the momentum, as in FastJet."""
    xp: Any = np if isinstance(energy, np.ndarray) else jnp
    square = (energy - momentum) * (abs(energy) + momentum)
    return xp.sign(square) * xp.sqrt(xp.where(square == 0, 1, abs(square)))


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
