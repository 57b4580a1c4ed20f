"""`JetTable`: jets without padding, with their labels and provenance. It needs NumPy alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.options import PER_JET

if TYPE_CHECKING:
    from jaxtag.jets import Jets

REQUIRED, OPTIONAL = ("pt", "eta", "phi"), ("mass", "pid")
STANDARD = (*REQUIRED, *OPTIONAL)


def joined_dtype(parts: Sequence[np.ndarray]) -> np.dtype:
    """Return a type that holds all the ``parts``, and is an integer type if all of theirs are.

    NumPy would join uint64 and int64 as floats, in which different event numbers can become equal.
    """
    dtype = np.result_type(*parts)
    return (
        np.dtype(np.int64)
        if dtype.kind == "f" and all(x.dtype.kind in "biu" for x in parts)
        else dtype
    )


def join_column(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Join the ``parts`` of one column that come from several files.

    If signed and unsigned integers are mixed, values of 2⁶³ or more keep their bits, and so turn negative.
    """
    return np.concatenate(parts, dtype=joined_dtype(parts), casting="unsafe")


def constituent_columns(jets: "Jets") -> dict[str, Any]:
    """All the arrays that have a value for each constituent, by name."""
    if taken := set(jets.particle_inputs) & set(STANDARD):
        raise JaxtagError(f"a particle input cannot have the name {taken.pop()}: give it another")
    standard = {name: x for name in STANDARD if (x := getattr(jets, name)) is not None}
    return standard | jets.particle_inputs


def jet_inputs_among(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the numeric ``columns`` that a tagger may read, which excludes the label, weight and event number."""
    return {
        name: x for name, x in columns.items() if name not in PER_JET and x.dtype.kind in "biuf"
    }


@dataclass(frozen=True, eq=False)
class JetTable:
    """Jets without padding, with the constituents of all the jets stored end to end.

    Attributes:
        count: The number of constituents of each jet.
        constituents: Flat arrays by name: ``pt`` in GeV, ``eta`` and ``phi``, and optionally ``mass`` in GeV,
            ``pid`` and extra columns such as ``d0``.
        columns: Arrays with one value for each jet, such as ``label`` and ``event``.
        provenance: A record of where the jets came from, as JSON values.
    """

    count: Int[np.ndarray, " jets"]
    constituents: dict[str, Shaped[np.ndarray, " constituents"]]
    columns: dict[str, Shaped[np.ndarray, " jets"]] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not set(REQUIRED) <= set(self.constituents):
            raise JaxtagError(
                f"constituents need pt, eta and phi, but have {', '.join(self.constituents)}"
            )
        if (
            self.count.ndim != 1
            or self.count.dtype.kind not in "iu"
            or self.count.min(initial=0) < 0
        ):
            raise JaxtagError("count must hold one whole number of constituents per jet")
        object.__setattr__(self, "count", self.count.astype(np.int32, copy=False))
        for arrays, length in (
            (self.constituents, int(self.count.sum())),
            (self.columns, len(self)),
        ):
            for name, values in arrays.items():
                if values.shape != (length,):
                    raise JaxtagError(
                        f"{name} has shape {values.shape}, but the counts imply ({length},)"
                    )

    def __len__(self) -> int:
        return len(self.count)

    @classmethod
    def from_jets(cls, jets: "Jets") -> "JetTable":
        """Return the same ``jets`` without their padding, and with their extra columns."""
        real = np.asarray(jets.pt) != 0
        columns = {name: np.asarray(x)[real] for name, x in constituent_columns(jets).items()}
        per_jet = {name: np.asarray(x) for name, x in jets.jet_inputs.items()}
        return cls(np.count_nonzero(real, axis=1), columns, per_jet)

    @classmethod
    def concatenate(cls, tables: Sequence["JetTable"], provenance: dict[str, Any]) -> "JetTable":
        """Join several tables into one.

        Args:
            tables: The tables, which must all have the same columns.
            provenance: The provenance of the result. That of the tables is not carried over.

        Returns:
            The tables' jets, one table after another.
        """

        def join(parts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
            if any(part.keys() != parts[0].keys() for part in parts):
                raise JaxtagError("cannot join jet tables that have different columns")
            return {name: join_column([part[name] for part in parts]) for name in parts[0]}

        return cls(
            np.concatenate([table.count for table in tables]),
            join([table.constituents for table in tables]),
            join([table.columns for table in tables]),
            provenance,
        )

    def slice(self, start: int, stop: int) -> "JetTable":
        """Return a table of the jets from index ``start`` up to, but not including, ``stop``."""
        first, count = self.count[:start].sum(), self.count[start:stop]
        return JetTable(
            count,
            {
                name: values[first : first + count.sum()]
                for name, values in self.constituents.items()
            },
            {name: values[start:stop] for name, values in self.columns.items()},
            self.provenance,
        )

    def select(self, keep: Bool[np.ndarray, " jets"]) -> "JetTable":
        """Return a table of the jets for which ``keep``, an array with one boolean for each jet, is true."""
        members = np.repeat(keep, self.count)
        return JetTable(
            self.count[keep],
            {name: values[members] for name, values in self.constituents.items()},
            {name: values[keep] for name, values in self.columns.items()},
            self.provenance,
        )

    def jet_pt_eta(self) -> tuple[Float[np.ndarray, " jets"], Float[np.ndarray, " jets"]]:
        """Return the pT in GeV and the η of the sum of each jet's constituents, or zeros for an empty jet."""
        jet, (pt, eta, phi) = (
            np.repeat(np.arange(len(self)), self.count),
            (self.constituents[x] for x in ("pt", "eta", "phi")),
        )
        px, py, pz = (
            np.bincount(jet, pt * part, len(self))
            for part in (np.cos(phi), np.sin(phi), np.sinh(eta))
        )
        jet_pt = np.hypot(px, py)
        return jet_pt, np.arcsinh(pz / np.where(jet_pt == 0, np.inf, jet_pt))

    def to_jets(self) -> "Jets":
        """Return the jets, padded to the largest. Columns other than label, weight and event become jet inputs."""
        # Simulation workers use this module, and must not load JAX.
        from jaxtag.jets import Jets
        from jaxtag.jets.conversions import pad

        extras = pad(self.count, self.constituents)
        standard = {name: extras.pop(name) for name in STANDARD if name in extras}
        return Jets.from_columns(standard, extras, jet_inputs_among(self.columns))
