"""uproot's awkward arrays as a batch's columns."""

from typing import Any

import awkward as ak
import numpy as np

from jaxtag.data.formats.source import Ragged


def from_awkward(array: Any) -> Any:
    """`Ragged` for each level of lists whose lengths can vary."""
    layout = ak.to_layout(array)
    if layout.purelist_isregular:
        return ak.to_numpy(layout)
    if isinstance(layout, ak.contents.ListOffsetArray):  # the usual kind, which needs no copy
        offsets = layout.offsets.data
        return Ragged(np.diff(offsets), from_awkward(layout.content[offsets[0] : offsets[-1]]))
    return Ragged(ak.to_numpy(ak.fill_none(ak.num(array), 0)), from_awkward(ak.flatten(array)))
