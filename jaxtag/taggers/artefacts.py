"""Differences between two classes that come from how their files were made, which a tagger would learn."""

import numpy as np

from jaxtag.jets import Jets
from jaxtag.jets.kinematics import host_axes
from jaxtag.taggers import typical
from jaxtag.taggers.balancing.difference import is_centred
from jaxtag.taggers.domain import ALL_CHARGED, PARTLY_CHARGED

FEWEST_JETS = 50


def incomparable(signal: Jets, background: Jets, names: tuple[str, str]) -> str | None:
    """A difference that no physics gives, if there is one. Neither sample has empty jets."""
    kinds = [typical.kind_of_constituent(jets) for jets in (signal, background)]
    if None not in kinds and kinds[0] != kinds[1]:
        return f"the {names[0]} is made of {kinds[0]} and the {names[1]} of {kinds[1]}"
    if min(len(signal), len(background)) < FEWEST_JETS:
        return None
    axes = [host_axes(jets) for jets in (signal, background)]
    for name, own, other in zip(names, axes, axes[::-1], strict=True):
        if is_centred(own) and np.median(np.abs(other[2])) > 1 > np.median(np.abs(own[2])):
            return f"only the {name} is given relative to the jet's axis"
    return None


def suspicious(signal: Jets, background: Jets, names: tuple[str, str]) -> list[str]:
    """Remarks on differences that physics could give, but seldom does."""
    if min(len(signal), len(background)) < FEWEST_JETS:
        return []
    return [
        f"WARNING: only the {name} has {trait}. If that comes from how its files were made, the tagger will learn it."
        for name, own, other in zip(names, (signal, background), (background, signal), strict=True)
        for trait in _lone_traits(own, other)
    ]


def _lone_traits(own: Jets, other: Jets) -> list[str]:
    real, other_real = own.pt != 0, other.pt != 0
    counts, softest = real.sum(axis=1), own.pt[real].min()
    traits = {
        "massless constituents": not own.mass[real].any()
        and np.mean(other.mass[other_real] > 0.01) > 0.1,
        f"no constituent below {softest:.2g} GeV": np.mean(other.pt[other_real] < 0.9 * softest)
        > 0.05,
        f"at most {counts.max()} constituents": np.mean(counts == counts.max()) > 0.05
        and np.mean(other_real.sum(axis=1) > counts.max()) > 0.05,
    }
    share, other_share = typical.charged_share(own), typical.charged_share(other)
    if (
        own.pid is not None
        and other.pid is not None
        and share is not None
        and other_share is not None
    ):
        traits["no neutral constituents"] = share > ALL_CHARGED and other_share < PARTLY_CHARGED
        traits["no negative particle ids"] = (
            share > 0.1 and own.pid[real].min() >= 0 > other.pid[other_real].min()
        )
    return [trait for trait, holds in traits.items() if holds]
