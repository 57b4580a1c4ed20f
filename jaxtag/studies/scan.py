"""The architecture scan (DeepTop's table 1 and figure 3)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxtag.data.labelled import Labelled
from jaxtag.evaluation import Section
from jaxtag.evaluation.figures import draw_roc
from jaxtag.evaluation.performance import summary_numbers
from jaxtag.evaluation.seeds import mean_and_spread, mean_auc_difference, rocs_by_seed
from jaxtag.evaluation.style import BLACK, GREY, TAGGER_COLOURS, panels
from jaxtag.metrics import Roc
from jaxtag.models import ConvNet
from jaxtag.studies.experiment import Experiment
from jaxtag.taggers import Tagger

DEFAULT = "default"
SCANNED = {
    "blocks": (1, 2, 3, 4),
    "layers_per_block": (2, 3, 4, 5),
    "kernel_size": (2, 4, 6, 8),
    "kernels": (6, 8, 10),
    "dense_layers": (2, 3, 4),
    "dense_nodes": (32, 64, 128),
    "pool_size": (None, 2, 4),
}
SEEDS = 4


def architectures(
    default: ConvNet | None = None, scanned: Mapping[str, Sequence[Any]] = SCANNED
) -> dict[str, ConvNet]:
    """List the networks of an architecture scan, in which one setting changes at a time.

    Args:
        default: The network to start from. By default it is DeepTop's.
        scanned: The values to try for each field of `ConvNet`.

    Returns:
        The starting network under "default", and each variation under a name such as ``blocks=3``.
    """
    default = default or ConvNet()
    return {DEFAULT: default} | {
        f"{name}={value}": default.clone(**{name: value})
        for name, values in scanned.items()
        for value in values
        if value != getattr(default, name)
    }


def scan_section(
    taggers: Mapping[str, Tagger],
    test: Labelled,
    *,
    default_colour: str = BLACK,
    repeats: Mapping[str, Sequence[Tagger]] | None = None,
    note: str = "",
) -> Section:
    """Build the report section that ranks networks by their lowest validation loss (DeepTop's figure 3).

    Args:
        taggers: The trained networks, by name. The first is the default, with which the best is compared.
        test: The test jets, labelled 1 for signal and 0 for background.
        default_colour: The colour of the default network in the figure.
        repeats: Taggers trained again with other seeds, by name. They show how much of a difference is chance.
        note: A sentence to add to the text.

    Returns:
        A section with each network's rank, size, validation loss, and AUC and rejection on the test jets.
    """
    default = next(iter(taggers))
    losses = {name: min(tagger.provenance["validation_loss"]) for name, tagger in taggers.items()}
    ranked = sorted(losses, key=losses.__getitem__)
    rocs = {name: test.roc(taggers[name].score(test.jets)) for name in ranked}
    table = {
        name: {
            "rank": rank,
            "parameters": taggers[name].parameter_count(),
            "validation_loss": losses[name],
        }
        | summary_numbers(rocs[name])
        for rank, name in enumerate(ranked, start=1)
    }
    aucs = [row["auc"] for row in table.values()]
    gain = rocs[ranked[0]].auc_minus(rocs[default])
    text = [
        f"On validation jets, {ranked[0]} ranks first, and {default} is number "
        f"{table[default]['rank']} of {len(table)}. "
        f"On {len(test.jets):,} test jets the AUCs run from {min(aucs):.4f} to {max(aucs):.4f}, "
        f"and the first's minus the default's is {gain}.",
    ]
    numbers = {"architectures": table, "best": ranked[0], **gain.numbers("best_minus_default")}
    if repeats:
        sentence, numbers["repeats"] = _repeats(repeats, test)
        text.append(sentence)
    jets = taggers[default].provenance["train_jets"]
    return Section(
        "Architecture scan",
        [*text, f"Each network trained on {jets:,} jets. {note}"],
        [["Rank", "Setting", "Parameters", "Validation loss", "Test AUC", "Test R50"]]
        + [
            [
                str(row["rank"]),
                name,
                f"{row['parameters']:,}",
                f"{row['validation_loss']:.4f}",
                str(rocs[name].auc()),
                str(rocs[name].rejection(0.5)),
            ]
            for name, row in table.items()
        ],
        {
            "scan": (
                _figure(rocs, losses, default, default_colour),
                "Left: the band holds every architecture's ROC curve.",
            )
        },
        numbers | {"train_jets": jets, "test_jets": len(test.jets)},
    )


def _repeats(repeats: Mapping[str, Sequence[Tagger]], test: Labelled) -> tuple[str, dict[str, Any]]:
    rocs = rocs_by_seed(repeats, test)
    numbers: dict[str, Any] = {
        name: mean_and_spread([roc.auc().value for roc in curves]) for name, curves in rocs.items()
    }
    sentence = " ".join(
        f"Over {len(x['values'])} seeds, {name} has a mean AUC of {x['mean']:.4f} and a spread of {x['spread']:.4f}."
        for name, x in numbers.items()
    )
    if len(rocs) == 2:
        first, second = rocs
        difference = mean_auc_difference(rocs[first], rocs[second])
        numbers |= difference.numbers("difference")
        sentence += f" The mean of {first} minus that of {second} is {difference}, over seeds and test jets."
    return sentence, numbers


def _figure(
    rocs: Mapping[str, Roc], losses: Mapping[str, float], default: str, default_colour: str
) -> Any:
    figure, (left, right) = panels(2, size=(5.6, 5.0))
    efficiency = np.linspace(0.2, 1, 161)
    curves = np.array([roc.rejection_curve(efficiency)[0] for roc in rocs.values()])
    left.fill_between(
        efficiency,
        curves.min(axis=0),
        curves.max(axis=0),
        color=GREY,
        alpha=0.5,
        linewidth=0,
        label=f"{len(rocs)} architectures",
    )
    draw_roc(left, rocs[default], band=False, color=default_colour, label=default)
    left.set(xlim=(0.2, 1), ylim=(1, 1.3 * np.max(curves, where=np.isfinite(curves), initial=2)))
    left.legend(frameon=False)
    colours = [default_colour if name == default else GREY for name in rocs]
    right.scatter([losses[name] for name in rocs], list(rocs), c=colours, zorder=2)
    right.set(xlabel="Lowest validation loss", ylim=(len(rocs) - 0.5, -0.5))
    right.locator_params("x", nbins=5)
    right.grid(axis="y", alpha=0.25)
    return figure


def run_study(run: Experiment) -> Section:
    """DeepTop's table 1 and figure 3; and for figure 8, both kinds of image with several seeds."""
    jets, inputs = run.preset.scan_jets, run.taggers["deeptop_full"].inputs
    repeats = {
        name: run.train(f"studies/{name}", run.taggers[name], jets=jets, seeds=SEEDS)
        for name in ("deeptop_minimal", "deeptop_full")
    }
    (default, _), *others = architectures().items()
    networks = {default: repeats["deeptop_full"][0]} | {
        name: run.train(f"studies/{name}", Tagger(inputs, model), jets=jets)[0]
        for name, model in others
    }
    main_jets = run.preset.jets["train"]
    fewer = f"That is fewer than the main taggers' {2 * main_jets:,}, to save time. " * (
        jets < main_jets
    )
    return scan_section(
        networks,
        run.data["test"],
        default_colour=TAGGER_COLOURS["deeptop_full"],
        repeats=repeats,
        note=f"{fewer}The scan uses fully preprocessed images.",
    )
