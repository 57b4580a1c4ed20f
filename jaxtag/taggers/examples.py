"""Labelled jets as the examples that the training loop takes, in memory or streamed from disk."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxtag._utils.errors import BadJetError
from jaxtag._utils.prefetching import prefetched
from jaxtag.data.labelled import Labelled, block_size
from jaxtag.data.spool import Spool
from jaxtag.inputs import Inputs
from jaxtag.inputs.base import Counts
from jaxtag.inputs.slots import has_slots, usual_width, with_slots
from jaxtag.jets import Jets
from jaxtag.training.learner import Examples
from jaxtag.training.loop import Stream

FIRST_JETS = 2048  # from which the training loop chooses its size groups


def examples_of(
    inputs: Inputs, data: Labelled, batch_size: int, seed: int, ranks: Any = None
) -> tuple[Examples | Stream, Counts]:
    """And how many of each jet's constituents the model does not see, which is filled in as jets are read."""
    jets, weights, labels = data.jets, data.loss_weights(), np.asarray(data.labels, np.int32)
    unseen = np.zeros(len(jets), np.int32)

    def examples(rows: Any, block: Jets) -> Examples:
        try:
            encoded, unseen[rows] = inputs.encode_and_count(block)
        except BadJetError as error:  # name it by its place among all the jets
            raise BadJetError(int(np.arange(len(jets))[rows][error.jet]), error.cause) from None
        if isinstance(jets, Spool) and has_slots(
            encoded
        ):  # one width, so that one program serves all blocks
            encoded = with_slots(encoded, inputs.length or usual_width(jets.most_constituents))
        return Examples(encoded, *(x if x is None else x[rows] for x in (labels, weights, ranks)))

    if not isinstance(jets, Spool):
        return examples(slice(None), jets), unseen
    size = block_size(jets, batch_size)
    if len(jets) <= size:
        return examples(*next(jets.blocks(size))), unseen

    def blocks(epoch: int | None) -> Iterator[Examples]:
        return prefetched(
            examples(*x) for x in jets.blocks(size, None if epoch is None else (seed, epoch))
        )

    return Stream(
        blocks, examples(*next(jets.blocks(min(size, FIRST_JETS), (0,)))), labels, weights, ranks
    ), unseen
