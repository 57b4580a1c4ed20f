"""The figures of the quark/gluon paper."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from experiments.cwola.run import CHANNELS, model_and_training
from jaxtag.evaluation.style import BLACK, GREY, ORANGE, PURPLE, colours, panels
from jaxtag.metrics import Roc
from jaxtag.mixtures import MixtureRoc

TITLES = {"zjet": "Z+jet", "dijet": "Dijet"}
SAMPLE_LINES: dict[str, dict[str, Any]] = {
    "zq": {"label": "Z+jet quarks", "color": ORANGE},
    "qq": {"label": "Dijet quarks", "color": ORANGE, "linestyle": "--"},
    "zg": {"label": "Z+jet gluons", "color": BLACK},
    "gg": {"label": "Dijet gluons", "color": BLACK, "linestyle": "--"},
    "zjet": {"label": "Z+jet mixture", "color": PURPLE},
    "dijet": {"label": "Dijet mixture", "color": GREY},
}
TRAINING_LINES: dict[str, dict[str, Any]] = {
    "weak": {"marker": "o", "linestyle": "-"},
    "weak_central": {"marker": "^", "linestyle": "--"},
    "weak_balanced": {"marker": "D", "linestyle": "-."},
    "supervised": {"marker": "s", "linestyle": ":", "markerfacecolor": "white"},
    "supervised_central": {"marker": "v", "linestyle": (0, (1, 3)), "markerfacecolor": "white"},
}
ByBin = Mapping[str, Mapping[str, Any]]


def _title(model: str) -> str:
    return model.upper() if len(model) <= 3 else model.replace("_", " ").capitalize()


def _trainings_to_draw(wanted: Iterable[str], taggers: Iterable[str]) -> list[str]:
    """Those of the wanted trainings that the taggers have; or if they have none, the ones that they do."""
    present = list(dict.fromkeys(model_and_training(name)[1] for name in taggers))
    return [x for x in wanted if x in present] or present or list(wanted)


def draw_sample(
    ax: Any, process: str, values: np.ndarray, weights: np.ndarray, edges: np.ndarray, **line: Any
) -> None:
    shares = np.histogram(values, edges, weights=weights)[0] / weights.sum()
    ax.stairs(shares, edges, **{"linewidth": 1.6, **SAMPLE_LINES[process], **line})
    ax.set(xlim=edges[[0, -1]], ylabel="Share of jets per bin")


def legend_above(figure: Figure, ax: Any, columns: int = 4) -> Figure:
    figure.legend(
        *ax.get_legend_handles_labels(),
        loc="outside upper center",
        ncols=columns,
        frameon=False,
        fontsize=11,
    )
    return figure


def _draw_by_bin(ax: Any, rows: ByBin, name: str, offset: float, **line: Any) -> None:
    """One number against the pT bin. A bin that lacks it leaves a gap."""
    values, errors = (
        np.array([row.get(key) for row in rows.values()], float) for key in (name, f"{name}_error")
    )
    ax.errorbar(np.arange(len(rows)) + offset, values, errors, markersize=5, linewidth=1.3, **line)
    ax.set_xticks(range(len(rows)), [text.replace("-", "–") for text in rows], fontsize=10)
    ax.set(xlabel="Parton $p_T$ [GeV]", xlim=(-0.5, len(rows) - 0.5))
    ax.grid(visible=True, axis="y", alpha=0.25)


def fractions(bins: ByBin) -> Figure:
    """Figure 1, from each bin's numbers on fractions."""
    figure, (ax,) = panels(size=(5.6, 4.2))
    for process in CHANNELS:
        rows = {name: numbers[process] for name, numbers in bins.items()}
        _draw_by_bin(ax, rows, "quark_fraction", 0, marker="o", **SAMPLE_LINES[process])
    ax.set(ylabel="Quark fraction", ylim=(0, 1))
    ax.legend(frameon=False, loc="lower right")
    return figure


def aucs(bins: ByBin, wanted: tuple[str, ...]) -> Figure:
    """Figures 5 and 7, from each bin's numbers on taggers: a column for each model, and a row for each test."""
    names = [name for taggers in bins.values() for name in taggers]
    models = colours(model_and_training(name)[0] for name in names)
    trainings = _trainings_to_draw(wanted, names)
    figure, axes = panels(
        len(models), len(CHANNELS), size=(max(4.2, 7 / len(models)), 3.3), sharey=True
    )
    for row, channel in enumerate(CHANNELS):
        for ax, (model, colour) in zip(axes[row * len(models) :], models.items(), strict=False):
            for index, training in enumerate(trainings):
                rows = {
                    name: taggers.get(f"{model}_{training}", {}).get(channel, {})
                    for name, taggers in bins.items()
                }
                offset = 0.08 * (index - (len(trainings) - 1) / 2)
                _draw_by_bin(
                    ax,
                    rows,
                    "auc",
                    offset,
                    color=colour,
                    label=training.replace("_", ", "),
                    **TRAINING_LINES[training],
                )
            ax.set_title(f"{_title(model)} on pure {TITLES[channel]}")
        axes[row * len(models)].set_ylabel("AUC")
    handles = [
        axes[0].plot([], [], color=BLACK, label=name.replace("_", ", "), **TRAINING_LINES[name])[0]
        for name in trainings
    ]
    figure.legend(
        handles=handles,
        loc="outside upper center",
        ncols=len(trainings),
        frameon=False,
        fontsize=11,
    )
    return figure


def draw_roc(ax: Any, roc: Roc, **line: Any) -> None:
    """In the paper's axes."""
    efficiency = np.linspace(0, 1, 201)
    ax.plot(efficiency, 1 - roc.mistag(efficiency), **line)
    ax.set(
        xlabel="Quark efficiency",
        ylabel="Gluon rejection, 1 − efficiency",
        xlim=(0, 1),
        ylim=(0, 1.05),
    )
    ax.grid(visible=True, alpha=0.25)


def rocs(curves: Mapping[str, Mapping[str, Roc]]) -> Figure:
    """Figure 4, from each tagger's curve in each channel."""
    trainings = _trainings_to_draw(("weak", "supervised"), curves)
    figure, axes = panels(len(trainings), size=(5.2, 4.8), sharey=True)
    palette = colours(model_and_training(name)[0] for name in curves)
    for ax, training in zip(axes, trainings, strict=True):
        for model, colour in palette.items():
            for (channel, roc), dashes in zip(
                curves.get(f"{model}_{training}", {}).items(), ("-", "--"), strict=False
            ):
                label = f"{_title(model)} on {TITLES[channel]}, AUC {roc.auc().value:.3f}"
                draw_roc(ax, roc, color=colour, linestyle=dashes, label=label)
        ax.set_title(f"{training.replace('_', ', ').capitalize()} training")
        if ax.lines:
            ax.legend(frameon=False, loc="lower left")
    return figure


def mixture_rocs(curves: Mapping[str, tuple[MixtureRoc, Mapping[str, Roc]]]) -> Figure:
    """Each tagger's estimate against its truths: a column for each model, and a row for each training."""
    palette = colours(model_and_training(name)[0] for name in curves)
    trainings = _trainings_to_draw(("weak", "weak_balanced"), curves)
    figure, axes = panels(len(palette), len(trainings), size=(4.2, 3.9), sharex=True, sharey=True)
    for ax, (training, model) in zip(axes, product(trainings, palette), strict=True):
        ax.set_title(name := f"{model}_{training}")
        if name not in curves:
            continue
        estimate, truth = curves[name]
        for (channel, roc), colour, dashes in zip(
            truth.items(), (BLACK, GREY), ("-", "--"), strict=True
        ):
            draw_roc(ax, roc, color=colour, linestyle=dashes, label=f"Truth, {TITLES[channel]}")
        quarks, gluons = estimate.curve()
        ax.plot(quarks, 1 - gluons, color=palette[model], label="From the mixtures")
        ax.legend(frameon=False, loc="lower left")
    return figure
