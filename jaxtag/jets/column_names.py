"""The names that users give to the quantities that jaxtag reads, in files and in awkward arrays."""

from collections.abc import Collection

from jaxtag._utils.errors import JaxtagError

# These are taken first, in order, as they are spelled.
USUAL = {
    "mass": ("mass", "m", "M"),
    "energy": ("energy", "E", "e"),
    "pid": ("pid", "pdgId"),
    "label": ("label", "labels", "is_signal_new", "jet_label"),
    "weight": ("weight", "weights"),
}
# Failing those, any one of them or of these serves, in any letter case and with any underscores.
OTHERS = {
    "pid": ("pdg",),
    "mask": ("valid", "is_valid"),
    "label": ("is_signal",),
    "weight": tuple(
        f"{x}_{weight}"
        for x in ("event", "evt", "jet", "gen", "mc", "mc_event", "sample")
        for weight in ("weight", "weights")
    ),
    "event": ("event_number", "event_no", "event_id", "evt"),
    "run": ("run_number",),
    "luminosityBlock": ("lumi_block", "lumi_section"),
}
# How scikit-hep's vector stores momenta. Beside pt or px, these would be a place or a time.
GEOMETRIC = {"pt": "rho", "mass": "tau", "px": "x", "py": "y", "pz": "z", "energy": "t"}
POLAR, CARTESIAN = ("pt", "eta", "phi"), ("px", "py", "pz", "energy")
MOMENTA = ("pt", *CARTESIAN, "mass")  # all that have a unit
# What the names of extra columns may begin with, in weaver's, CMS's and ATLAS's files.
PREFIXES = (
    *(
        "part_",
        "part.",
        "jet_",
        "jets.",
        "fjet_clus_",
        "fjet_",
        "flow.",
        "flow.flow_",
        "flows.",
        "tracks.",
    ),
    *(f"{table}{joint}" for table in ("PFCands", "PFCand", "FatJet", "Jet") for joint in "_."),
)
TYPE_FLAGS = ("isElectron", "isMuon", "isPhoton")  # weaver's


class NoCoordinatesError(JaxtagError):
    """The names on offer include no complete set of coordinates."""


def find_column(ours: str, names: Collection[str]) -> str | None:
    """The one of the names that means ``ours``, if there is one."""
    usual = USUAL.get(ours, (ours,))
    if exact := next((name for name in usual if name in names), None):
        return exact
    spellings = set(map(_plain, (*usual, *OTHERS.get(ours, ()))))
    found = [name for name in names if _plain(name) in spellings]
    if len(found) > 1:
        raise JaxtagError(
            f"either of {found[0]} and {found[1]} could be the {ours}: "
            f"choose one, for a file with --columns {ours}={found[0]}"
        )
    return found[0] if found else None


def _plain(name: str) -> str:
    return name.replace("_", "").strip().casefold()


def choose_columns(names: Collection[str], ignore: Collection[str] = ()) -> dict[str, str]:
    """Of the constituents' names, the one to use for each coordinate, and for any types and mask."""

    def find(*wanted: str) -> dict[str, str]:
        return {x: name for x in wanted if x not in ignore and (name := find_column(x, names))}

    found = find(*POLAR, "mass", *CARTESIAN)
    if "pt" not in found and "px" not in found and ("rho" in names or {"t", "tau"} & set(names)):
        found = {ours: name for ours, name in GEOMETRIC.items() if name in names} | found
    if "eta" not in found:
        is_y = "y" in names and "x" not in names and "pt" in found
        found |= find("rapidity") or ({"rapidity": "y"} if is_y else {})
    polar = ("pt", "rapidity" if "rapidity" in found else "eta", "phi")
    choices = (
        (*polar, "mass"),
        CARTESIAN,
        (*polar, "energy"),
        (*CARTESIAN[:3], "mass"),
        polar,
        CARTESIAN[:3],
    )
    wanted = next((x for x in choices if set(x) <= set(found)), None)
    if wanted is None:
        raise NoCoordinatesError(
            f"need pt, eta and phi, or px, py and pz, per constituent; found {', '.join(names) or 'none'}"
        )
    extras = find("pid", "charge", "mask")
    if "charge" in extras and "pid" not in extras and "pid" not in ignore:
        extras |= find(*TYPE_FLAGS)  # without charges, flags leave both kinds of hadron alike
    return {name: found[name] for name in wanted} | extras


def matching_columns(name: str, offered: Collection[str]) -> list[str]:
    """The columns that a name can mean, the likeliest first. Letter case and a usual prefix do not matter."""
    spellings = [f"{prefix}{name}".replace("/", ".").casefold() for prefix in ("", *PREFIXES)]
    found = [
        x for spelling in spellings for x in offered if x.replace("/", ".").casefold() == spelling
    ]
    return sorted(found, key=lambda x: x != name)
