"""What the layers of a network respond to (DeepTop's figures 5 and 6)."""

from typing import Any, NamedTuple

import numpy as np
from flax.traverse_util import flatten_dict

from jaxtag._ops.lowering import lowerings
from jaxtag._utils.errors import JaxtagError
from jaxtag.bdt import Booster
from jaxtag.data.labelled import Labelled
from jaxtag.evaluation import Section
from jaxtag.evaluation.style import DIVERGING, panels
from jaxtag.jets import Jets
from jaxtag.studies.experiment import Experiment
from jaxtag.taggers import Tagger
from jaxtag.training.network import Network

DISTINCT = 3.0  # standard errors


class Difference(NamedTuple):
    """By layer, the signal's mean output minus the background's, and its standard error."""

    value: dict[str, np.ndarray]
    error: dict[str, np.ndarray]
    jets: tuple[int, int]
    """How many signal and background jets were averaged."""


def layer_outputs(tagger: Tagger, jets: Jets) -> dict[str, np.ndarray]:
    """Run a network on jets, and record the output of each hidden layer.

    Args:
        tagger: A trained network, such as DeepTop's. A BDT has no layers, and is refused.
        jets: A batch of jets, which is processed all at once.

    Returns:
        The outputs by layer name, in the network's order. Their shape is (jets, maps, height, width) for a
        convolution, and (jets, nodes) for a dense layer.
    """
    if isinstance(tagger.model, Booster):
        raise JaxtagError("a BDT has no layers")
    with lowerings(False):  # fusing would put the layers in alphabetical order
        network = Network(tagger.model, tagger.inputs)
        _, found = network.apply(tagger.weights, tagger.inputs(jets), mutable="intermediates")
    recorded = flatten_dict(found.get("intermediates", {}))
    layers = {name: x for (*_, name), (x, *_) in recorded.items() if name.startswith("after_")}
    return {name.removeprefix("after_"): np.asarray(x) for name, x in layers.items()}


def mean_activation_difference(
    tagger: Tagger, data: Labelled, jets: int = 100, confidence: float = 0.8
) -> Difference:
    """Compare each hidden unit's mean output for clear signal jets with that for clear background jets.

    Args:
        tagger: A trained network.
        data: Jets labelled 1 for signal and 0 for background. Their weights are not used.
        jets: The most jets of each class to average. The first that qualify are taken, and two of each are needed.
        confidence: A jet qualifies if the network gives its true class at least this probability.

    Returns:
        For each layer, the signal's mean output minus the background's and its standard error, and then the
        numbers of jets that were averaged.
    """
    scores, signal = tagger.score(data.jets), np.asarray(data.labels) == 1
    sure = np.where(signal, scores, 1 - scores) >= confidence
    chosen = [np.flatnonzero(sure & side)[:jets] for side in (signal, ~signal)]
    counts = len(chosen[0]), len(chosen[1])
    if min(counts) < 2:
        raise JaxtagError(
            f"only {counts[0]} signal and {counts[1]} background jets have an output of at "
            f"least {confidence}: train for longer"
        )
    a, b = (layer_outputs(tagger, data.jets[rows]) for rows in chosen)
    return Difference(
        {name: a[name].mean(axis=0) - b[name].mean(axis=0) for name in a},
        {
            name: np.sqrt(sum(x[name].var(axis=0, ddof=1) / len(x[name]) for x in (a, b)))
            for name in a
        },
        counts,
    )


def activations_section(
    name: str, tagger: Tagger, data: Labelled, jets: int = 100, confidence: float = 0.8
) -> Section:
    """Build the report section on what a network's layers respond to (DeepTop's figures 5 and 6).

    Args:
        name: The tagger's name in the text.
        tagger: A trained network.
        data: Jets labelled 1 for signal and 0 for background.
        jets: The most jets of each class to average.
        confidence: The lowest probability that the network must give to a jet's true class for the jet to be used.

    Returns:
        A section that draws the `mean_activation_difference`, and counts each layer's units that respond more
        to signal, or more to background, by over three standard errors.
    """
    value, error, counts = mean_activation_difference(tagger, data, jets, confidence)
    layers = {
        layer: {
            "units": x.size,
            "signal_like": int((x > DISTINCT * error[layer]).sum()),
            "background_like": int((x < -DISTINCT * error[layer]).sum()),
            "silent": int((error[layer] == 0).sum()),
            "mean_difference": x.reshape(len(x), -1).mean(axis=1),
        }
        for layer, x in value.items()
    }
    maps, dense = ({layer: x for layer, x in value.items() if x.ndim == rank} for rank in (3, 1))
    last, row = list(layers.items())[-1]
    figures = {}
    if maps:
        figures["feature_maps"] = (
            _maps_figure(maps),
            "A row for each layer. Red is signal-like, and blue background-like.",
        )
    if dense:
        figures["dense_nodes"] = (
            _dense_figure(dense),
            "A bar for each node, in order of its difference.",
        )
    columns = ("units", "signal_like", "background_like", "silent")
    return Section(
        "Activations",
        [
            f"In {name}, {row['signal_like']} of the {row['units']} units of {last} respond more to signal, and "
            f"{row['background_like']} more to background, by over {DISTINCT:g} standard "
            f"errors; {row['silent']} never respond. "
            f"The means are over {counts[0]} signal and {counts[1]} background jets with an output of "
            f"at least {confidence} for their class."
        ],
        [["Layer", "Units", "Signal-like", "Background-like", "Silent"]]
        + [[layer, *(f"{x[column]:,}" for column in columns)] for layer, x in layers.items()],
        figures,
        {"tagger": name, "signal_jets": counts[0], "background_jets": counts[1], "layers": layers},
    )


def _maps_figure(layers: dict[str, np.ndarray]) -> Any:
    columns = max(map(len, layers.values()))
    figure, axes = panels(columns, len(layers), size=(1.55, 1.6))
    for row, (layer, maps) in enumerate(layers.items()):
        own, limit = (
            axes[row * columns : (row + 1) * columns],
            np.quantile(np.abs(maps), 0.998) or 1,
        )
        for ax, image in zip(own, maps, strict=False):
            drawn = ax.imshow(image, origin="lower", cmap=DIVERGING, vmin=-limit, vmax=limit)
            ax.set(xticks=[], yticks=[])
        for ax in own[len(maps) :]:
            ax.set_axis_off()
        own[0].set_ylabel(f"{layer}\n{maps.shape[1]} × {maps.shape[2]}")
        figure.colorbar(drawn, ax=own, pad=0.01, aspect=10, shrink=0.9, extend="both")
    figure.suptitle("Mean output for signal minus that for background")
    figure.supxlabel("Feature maps, each with φ′ across and η′ upwards")
    return figure


def _dense_figure(layers: dict[str, np.ndarray]) -> Any:
    figure, axes = panels(1, len(layers), size=(9.0, 1.9), sharex=True)
    for ax, (layer, values) in zip(axes, layers.items(), strict=True):
        ordered = np.sort(values)
        ax.bar(np.arange(len(values)), ordered, color=DIVERGING(np.where(ordered > 0, 0.85, 0.15)))
        ax.set_ylabel(layer)
    axes[-1].set_xlabel("Node")
    figure.supylabel("Mean output, signal minus background")
    return figure


def run_study(run: Experiment) -> Section:
    """DeepTop's figures 5 and 6."""
    return activations_section("deeptop_full", run.taggers["deeptop_full"], run.data["test"])
