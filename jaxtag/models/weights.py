"""A tagger's weights, and the variables that Flax takes."""

from typing import Any

STATISTICS, MEMBERS = "batch_stats", "@members"

Weights = dict[str, Any]
"""A network's parameters by layer; with any ``batch_stats``, and other collections as ``@NAME``."""


def variables(weights: Weights) -> dict[str, Any]:
    """Arrange a tagger's weights as the collections that a Flax module's ``apply`` takes.

    Args:
        weights: The ``weights`` of a trained `Tagger`.

    Returns:
        The ``params``, and any other collections such as ``batch_stats``.

    Example:
        >>> logits = tagger.model.apply(variables(tagger.weights), tagger.inputs(jets))
    """
    others = [name for name in weights if name == STATISTICS or name.startswith("@")]
    params = {name: part for name, part in weights.items() if name not in others}
    return {"params": params} | {name.removeprefix("@"): weights[name] for name in others}


def weights_from(collections: dict[str, Any]) -> Weights:
    """The inverse of `variables`."""
    return dict(collections["params"]) | {
        name if name == STATISTICS else f"@{name}": part
        for name, part in collections.items()
        if name != "params" and part
    }


def members_of(weights: Weights) -> list[Weights]:
    """Those of each network of an ensemble, or of the only one."""
    if MEMBERS not in weights:
        return [weights]
    return [weights[MEMBERS][name] for name in sorted(weights[MEMBERS], key=int)]


def ensemble_of(members: list[Weights]) -> Weights:
    return {MEMBERS: {str(index): x for index, x in enumerate(members)}}
