"""Rejection against the number of training jets, and against the time that training took."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from jaxtag.data.labelled import Labelled
from jaxtag.evaluation import Section
from jaxtag.evaluation.labels import plain
from jaxtag.evaluation.performance import summary_numbers
from jaxtag.evaluation.style import colours, panels
from jaxtag.studies.experiment import Experiment
from jaxtag.taggers import Tagger

SIZE_FRACTIONS, FEWEST_JETS = (64, 16, 4, 1), 10


def training_size_section(
    series: Mapping[str, Sequence[Tagger]], test: Labelled, single_epoch: Mapping[str, Tagger]
) -> Section:
    """Build the report section on rejection against the number of training jets and the training time.

    Args:
        series: Under each name, two or more trainings of one network, in order of rising number of jets.
        test: The test jets, labelled 1 for signal and 0 for background.
        single_epoch: Networks that were trained for only one epoch on all the jets, by name. It can be empty.

    Returns:
        A section with each training's cost, AUC and rejection at 50% signal efficiency.
    """
    rows: list[list[str]] = []

    def measured(name: str, tagger: Tagger) -> dict[str, float]:
        roc, record = test.roc(tagger.score(test.jets)), tagger.provenance
        cost = [
            f"{record['train_jets']:,}",
            str(record["recipe"]["epochs"]),
            f"{record['seconds']:.0f}",
        ]
        rows.append([name, *cost, str(roc.auc()), str(roc.rejection(0.5))])
        return {key: record[key] for key in ("train_jets", "seconds")} | summary_numbers(roc)

    curves = {name: [measured(name, x) for x in taggers] for name, taggers in series.items()}
    short = {name: measured(f"{name}, one epoch", x) for name, x in single_epoch.items()}
    best = max(curves, key=lambda name: curves[name][-1]["auc"])
    fewer, most = curves[best][-2:]
    return Section(
        "Training size",
        [
            f"From {fewer['train_jets']:,} to {most['train_jets']:,} training jets, the R50 of {best} goes "
            f"from {fewer['rejection_50']:.1f} to {most['rejection_50']:.1f}.",
            f"All are measured on the same {len(test.jets):,} test jets. Seconds "
            "include preprocessing and compilation.",
        ],
        [["Tagger", "Training jets", "Epochs", "Seconds", "AUC", "R50"], *rows],
        {"training_size": (_figure(curves, short), "A star is a single epoch on all the jets.")},
        {"series": curves, "single_epoch": short},
    )


def _figure(curves: Mapping[str, Sequence[Any]], short: Mapping[str, Any]) -> Any:
    (figure, axes), palette = panels(2, sharey=True), colours([*curves, *short])

    def draw(ax: Any, key: str, name: str, points: Sequence[Any], **line: Any) -> None:
        keys = (key, "rejection_50", "rejection_50_error")
        ax.errorbar(*([x[k] for x in points] for k in keys), color=palette[name], **line)

    for ax, key, label in zip(
        axes, ("train_jets", "seconds"), ("Training jets", "Training time [s]"), strict=True
    ):
        for name, points in curves.items():
            draw(ax, key, name, points, marker="o", label=plain(name))
        ax.set(xscale="log", xlabel=label)
        ax.grid(visible=True, alpha=0.25)
    for name, point in short.items():
        draw(axes[1], "seconds", name, [point], marker="*", markersize=13)
    axes[0].set_ylabel(r"Rejection $1/\epsilon_B$ at $\epsilon_S$ = 50%")
    axes[0].legend(frameon=False)
    return figure


def run_study(run: Experiment) -> Section:
    """Beyond the paper: how far more jets, and newer models, take the rejection."""
    most, recipe = run.preset.jets["train"], run.preset.recipe
    series: dict[str, list[Tagger]] = {"deeptop_minimal": [], "pfn": [], "transformer": []}
    for name, taggers in series.items():
        for jets in sorted({max(most // part, FEWEST_JETS) for part in SIZE_FRACTIONS}):
            is_own = jets == most and name in run.taggers | run.modern
            file = name if is_own else f"studies/{name}-{jets}"
            if name in run.taggers:  # the smallest samples get twice the epochs, to converge
                longer = replace(recipe, epochs=recipe.epochs * (2 if jets < most // 4 else 1))
                taggers += run.train(file, run.taggers[name], jets=jets, recipe=longer)
            else:
                taggers += run.train_modern(name, file, jets=jets)
    (short,) = run.train_modern("transformer", "studies/transformer-one-epoch", epochs=1)
    return training_size_section(series, run.data["test"], {"transformer": short})
