"""PDG ids from the other ways in which files record particle types, and masses from ids."""

import numpy as np
from jaxtyping import Float, Int

from jaxtag.errors import JaxtagError
from jaxtag.particle_types import UNKNOWN_CHARGED

ELECTRON, MUON, PHOTON, NEUTRAL_HADRON, PION = 11, 13, 22, 130, 211
# In GeV, of the massive particles that reach a detector.
MASSES = {
    ELECTRON: 0.000511,
    MUON: 0.105658,
    111: 0.134977,
    NEUTRAL_HADRON: 0.497611,
    PION: 0.139570,
    310: 0.497611,
    321: 0.493677,
    2112: 0.939565,
    2212: 0.938272,
    3112: 1.197449,
    3122: 1.115683,
    3222: 1.189370,
    3312: 1.321710,
    3322: 1.314860,
    3334: 1.672450,
}
_MASS_BY_ID = np.zeros(max(MASSES) + 2)
_MASS_BY_ID[list(MASSES)] = list(MASSES.values())


def masses(pid: Int[np.ndarray, " *shape"]) -> Float[np.ndarray, " *shape"]:
    """0 for any other particle."""
    return _MASS_BY_ID.take(np.abs(pid), mode="clip")


def pdg_ids(parts: dict[str, np.ndarray]) -> Int[np.ndarray, " *shape"] | None:
    """From ``pid``, ``charge`` and weaver's flags, whichever there are. An unknown particle is a hadron."""
    pid, charge = (_whole(name, parts.get(name)) for name in ("pid", "charge"))
    if charge is None:  # flags alone would leave charged and neutral hadrons alike
        return pid
    sign = np.sign(charge)
    if pid is None and "isPhoton" not in parts:
        return UNKNOWN_CHARGED * sign
    hadron = PION * sign + np.int32(NEUTRAL_HADRON) * (sign == 0)
    if pid is None:
        for flag, code in (
            ("isElectron", -ELECTRON * sign),
            ("isMuon", -MUON * sign),
            ("isPhoton", PHOTON),
        ):
            if flag in parts:
                hadron += (code - hadron) * (parts[flag] != 0)
        return hadron
    # Some files keep the sign only in the charge. These are positive particles with negative ids.
    inverted = np.isin(np.abs(pid), (ELECTRON, MUON, 15, 3112, 3312, 3334))
    return np.where(
        pid == 0, hadron, np.where(sign == 0, pid, np.abs(pid) * np.where(inverted, -sign, sign))
    )


def _whole(name: str, values: np.ndarray | None) -> np.ndarray | None:
    if values is None:
        return None
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int32, copy=False)
    if values.dtype != np.int32 and not np.array_equal(whole, values):
        raise JaxtagError(f"{name} must hold whole numbers, not {values[whole != values][0]:g}")
    return whole
