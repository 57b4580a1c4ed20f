"""Awkward arrays of constituents as an argument, also those of events × jets × constituents."""

from collections.abc import Callable
from typing import Any

from jaxtag._utils.errors import JaxtagError
from jaxtag.jets.container import Jets


def for_each_jet(function: Callable[[Jets], Any], array: Any) -> Any:
    """The function's arrays, with a list for each event if ``array`` has that. A missing event stays missing."""
    import awkward as ak

    if not isinstance(array, ak.Array):
        raise JaxtagError(f"expected Jets, not {type(array).__name__}: see Jets.from_pt_eta_phi")
    if max((array[name].ndim for name in array.fields), default=0) < 3:
        return function(Jets.from_awkward(array))
    if array.ndim == 1:  # a record of lists for each event
        array = ak.zip({x: array[x] for x in array.fields if array[x].ndim > 1}, depth_limit=2)
    jets = ak.num(array, axis=1)
    results = function(Jets.from_awkward(ak.flatten(array, axis=1)))

    def in_lists(values: Any) -> Any:
        lists = ak.unflatten(values, ak.to_numpy(ak.fill_none(jets, 0)))
        return ak.mask(lists, ~ak.is_none(jets)) if jets.layout.is_option else lists

    if isinstance(results, dict):
        return {name: in_lists(values) for name, values in results.items()}
    return in_lists(results)
