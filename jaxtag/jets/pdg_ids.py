"""PDG ids from the other ways in which files record particle types, and masses from ids."""

import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxtag._utils.errors import JaxtagError
from jaxtag.jets.particle_types import UNKNOWN_CHARGED, charge_sign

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
# Ids that no particle in a jet has, and the least that a sample with any hadron, photon or gluon has.
NO_PARTICLE, GLUON = (7, 8, 9, 10, 17, 18, 19, 20), 21
COMMON_IDS, FEW_DISAGREEING = 4096, 20
_CHARGE_BY_ID = charge_sign(np.arange(-COMMON_IDS, COMMON_IDS + 1)).astype(np.int8)


def are_pdg_ids(ids: Shaped[np.ndarray, " constituents"]) -> bool:
    """False for zeros alone and for a user's own small codes, which would pass for neutrals, quarks and leptons."""
    codes = np.abs(ids[ids != 0])
    if np.isin(codes, NO_PARTICLE).any():
        return False
    return bool(len(codes) and (codes.max() >= GLUON or codes.min() >= ELECTRON))


def masses(pid: Int[np.ndarray, " *shape"]) -> Float[np.ndarray, " *shape"]:
    """0 for any other particle."""
    return _MASS_BY_ID.take(np.abs(pid), mode="clip")


def pdg_ids(parts: dict[str, np.ndarray]) -> Int[np.ndarray, " *shape"] | None:
    """From ``pid``, ``charge`` and weaver's flags, whichever there are.

    An unknown particle is a hadron of its charge, and so is one whose id implies another charge.
    """
    pid = whole_ids(parts["pid"]) if "pid" in parts else None
    charge = parts.get("charge")
    if charge is None:  # flags alone would leave charged and neutral hadrons alike
        return pid
    thirds = 3 * charge
    if (wrong := ~(np.abs(thirds - np.rint(thirds)) < 0.02)).any():
        raise JaxtagError(f"charge must be in units of e, not {charge[wrong][0]:g}")
    sign = np.sign(thirds).astype(np.int32)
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
    pid = np.where(sign == 0, pid, np.abs(pid) * np.where(inverted, -sign, sign))
    implied = _CHARGE_BY_ID.take(pid + COMMON_IDS, mode="clip")
    rare = np.abs(pid) > COMMON_IDS
    implied[rare] = charge_sign(pid[rare])
    disagreeing = np.count_nonzero((pid != 0) & (implied != sign))
    if disagreeing > max(FEW_DISAGREEING, np.count_nonzero(pid) / 5):
        raise JaxtagError(
            f"pid and charge disagree for {disagreeing / np.count_nonzero(pid):.0%} of the constituents: "
            "leave the wrong one out, for a file with --ignore charge or --ignore pid"
        )
    return np.where((pid == 0) | (implied != sign), hadron, pid)


def whole_ids(pid: Shaped[np.ndarray, " *shape"]) -> Int[np.ndarray, " *shape"]:
    if pid.dtype.kind not in "biuf":
        raise JaxtagError(f"pid must hold whole numbers, not {pid.dtype}")
    with np.errstate(invalid="ignore"):
        whole = pid.astype(np.int32, copy=False)
    if pid.dtype != np.int32 and not np.array_equal(whole, pid):
        raise JaxtagError(f"pid must hold whole numbers, not {pid[whole != pid][0]:g}")
    return whole
