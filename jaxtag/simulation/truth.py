"""The particles of the hard process, and the jets that point at them."""

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxtag.data.finder import axis
from jaxtag.simulation.events import Record
from jaxtag.simulation.jet_cuts import Match
from jaxtag.simulation.matching import distance, same_event

# Pythia's status codes within the hard process. They turn negative once the particle has branched or decayed.
INCOMING, INTERMEDIATE, OUTGOING = 21, 22, 23


def outgoing(record: Record) -> Int[np.ndarray, " particles"]:
    """The rows of the particles that leave the hard process, after the decays of its resonances."""
    return np.flatnonzero(np.abs(record.status) == OUTGOING)


def hardest_pt(record: Record) -> float:
    """The highest pT of any resonance or outgoing particle."""
    rows = np.flatnonzero(np.isin(np.abs(record.status), (INTERMEDIATE, OUTGOING)))
    return float(np.hypot(*record.momentum(rows)[:2]).max(initial=0))


def targets(record: Record, pid: int) -> Int[np.ndarray, " targets"]:
    """The rows of the hard process's particles of this kind: for a resonance, the copy that decays."""
    status = np.abs(record.status)
    mothers = record.mother[(status == INTERMEDIATE) | (status == OUTGOING)]
    rows = np.union1d(mothers[status[mothers] != INCOMING], outgoing(record))
    return rows[np.abs(record.pid[rows]) == pid]


def visible_products(
    record: Record, sources: Int[np.ndarray, " sources"]
) -> tuple[Int[np.ndarray, " products"], Int[np.ndarray, " products"]]:
    """The rows of the outgoing particles that descend from the sources, and the number of each one's source."""
    products = outgoing(record)
    products = products[~np.isin(np.abs(record.pid[products]), record.invisible)]
    ancestor = products
    while True:
        is_found = np.isin(ancestor, sources)
        earlier = np.where(is_found, ancestor, record.mother[ancestor])
        # The walk must stop at the incoming partons, whose own mothers come later in the record.
        earlier = np.where(np.abs(record.status[earlier]) == INCOMING, ancestor, earlier)
        if (earlier == ancestor).all():
            return products[is_found], np.searchsorted(sources, ancestor[is_found])
        ancestor = earlier


def is_matched(
    axes: Float[np.ndarray, "3 jets"],
    event: Int[np.ndarray, " jets"],
    record: Record,
    match: Match,
    radius: float,
) -> Bool[np.ndarray, " jets"]:
    """Whether each jet points at one of the wanted particles of its event."""
    if match.pid is None:
        return np.ones(len(event), bool)

    def are_close(jet: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return distance(axes[:, jet], axis(record.momentum(rows))) < match.distance(radius)

    sources = targets(record, match.pid)
    jet, source = same_event(event, record.event[sources])
    close = are_close(jet, sources[source])
    if match.contained:
        products, owner = visible_products(record, sources)
        order = np.argsort(owner, kind="stable")
        pair, product = same_event(source, owner[order])
        inside = are_close(jet[pair], products[order][product])
        count = np.bincount(pair, minlength=len(jet))
        close &= (count > 0) & (np.bincount(pair, inside, len(jet)) == count)
    return np.isin(np.arange(len(event)), jet[close])
