"""Labelled jets as the examples that the training loop takes, in memory or streamed from disk."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxtag import training
from jaxtag._utils.prefetching import prefetched
from jaxtag.data.labelled import Labelled, block_size
from jaxtag.data.spool import Spool
from jaxtag.inputs import Inputs
from jaxtag.inputs.base import Counts
from jaxtag.jets import Jets


def examples_of(
    inputs: Inputs, data: Labelled, batch_size: int, seed: int
) -> tuple[training.Examples | training.Stream, Counts]:
    """And how many of each jet's constituents the model does not see, which is filled in as jets are read."""
    jets, weights, labels = data.jets, data.loss_weights(), np.asarray(data.labels, np.int32)
    unseen = np.zeros(len(jets), np.int32)

    def examples(rows: Any, block: Jets) -> training.Examples:
        encoded, unseen[rows] = inputs.encode_and_count(block)
        return training.Examples(encoded, labels[rows], None if weights is None else weights[rows])

    if not isinstance(jets, Spool):
        return examples(slice(None), jets), unseen
    size = block_size(jets, batch_size)
    if len(jets) <= size:
        return examples(*next(jets.blocks(size))), unseen

    def blocks(epoch: int | None) -> Iterator[training.Examples]:
        return prefetched(
            examples(*x) for x in jets.blocks(size, None if epoch is None else (seed, epoch))
        )

    return training.Stream(blocks, examples(*next(jets.blocks(1))), labels, weights), unseen
