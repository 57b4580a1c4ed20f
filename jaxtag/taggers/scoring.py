"""What `Tagger.score` does: inside JAX's transformations, and on the host a block at a time."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxtag._utils.errors import BadJetError, counting_jets_from
from jaxtag.bdt import Booster
from jaxtag.bdt.forest import forest_logits
from jaxtag.data.labelled import in_blocks
from jaxtag.data.spool import Spool
from jaxtag.inputs import Inputs
from jaxtag.inputs.base import Counts
from jaxtag.jets.container import Jets, is_traced
from jaxtag.models.weights import members_of
from jaxtag.taggers.domain import DomainCheck
from jaxtag.training.network import Network
from jaxtag.training.prediction import predict, probabilities

if TYPE_CHECKING:
    from jaxtag.taggers.tagger import Tagger


def logits_of(tagger: "Tagger", encoded: Any) -> Any:
    if isinstance(tagger.model, Booster):
        table = tagger.inputs.expand(encoded)
        xp: Any = jnp if is_traced(table) else np
        logits = forest_logits(tagger.weights, table)
        return xp.where(xp.isnan(table).any(axis=1, keepdims=True), np.nan, logits)
    network = Network(tagger.model, tagger.inputs)
    apply = network.logits if is_traced(encoded) else partial(predict, network)
    first, *others = (apply(weights, encoded) for weights in members_of(tagger.weights))
    return sum(others, first) / (len(others) + 1) if others else first


def _flattened(tagger: "Tagger", logits: Any, jets: Jets) -> Any:
    """After any quantile map."""
    flat = tagger.decorrelation
    return flat.logits(logits, flat.quantities.of(jets)) if flat else logits


def traced_scores(tagger: "Tagger", jets: Jets) -> jax.Array:
    if jets.pt.ndim == 1:
        return traced_scores(tagger, jets[None])[0]
    logits = logits_of(tagger, tagger.inputs.encode(jets))
    scores = probabilities(_flattened(tagger, logits, jets))
    filled = jnp.expand_dims(tagger.inputs.filled(jets), range(1, scores.ndim))
    return jnp.where(filled, scores, jnp.nan)


def checked_scores(tagger: "Tagger", jets: Jets | Spool) -> np.ndarray:
    """With refusals and warnings for jets unlike the training jets. The warnings name `Tagger.score`'s caller."""
    check, slots = DomainCheck(tagger.domain, inputs=tagger.inputs), tagger.inputs.length
    scores, unseen = score_and_count(tagger, jets, check)
    if remark := check.remark():
        warnings.warn(remark, stacklevel=3)
    if slots and unseen.any():
        warnings.warn(
            f"{unseen.sum():,} constituents lie past the tagger's {slots} slots", stacklevel=3
        )
    return scores


def score_and_count(
    tagger: "Tagger", jets: Jets | Spool, check: DomainCheck | None = None
) -> tuple[np.ndarray, Counts]:
    if isinstance(jets, Jets) and jets.pt.ndim == 1:
        scores, unseen = score_and_count(tagger, jets[None], check)
        return scores.squeeze(0), unseen.squeeze(0)
    blocks: list[tuple[np.ndarray, Counts]] = []
    for block, encoded, unseen in encoded_blocks(tagger.inputs, jets):
        if check:
            check(block)
        done = sum(len(x) for x, _ in blocks)
        with counting_jets_from(done):
            logits = _flattened(tagger, np.asarray(logits_of(tagger, encoded)), block)
        filled = np.asarray(tagger.inputs.filled(block))
        if (failed := ~np.isfinite(logits.max(axis=1)) & filled).any():
            raise BadJetError(
                done + int(failed.argmax()),
                "its score is NaN: it is far from the training jets, or the weights are unsound",
            )
        blocks.append((probabilities(np.where(filled[:, None], logits, np.nan)), unseen))
    scores, unseen = map(np.concatenate, zip(*blocks, strict=True))
    return scores, unseen


def encoded_blocks(inputs: Inputs, jets: Jets | Spool) -> Iterator[tuple[Jets, Any, Counts]]:
    """The jets a block at a time, each with what `Inputs.encode_and_count` gives."""
    for rows, block in in_blocks(jets):
        with counting_jets_from(int(rows[:1].sum())):
            encoded, unseen = inputs.encode_and_count(block)
        yield block, encoded, unseen
