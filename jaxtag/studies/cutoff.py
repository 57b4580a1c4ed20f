"""Performance against a threshold on the pixels' E_T (DeepTop's appendix B)."""

from collections.abc import Mapping
from typing import Any

from jaxtag.data.labelled import Labelled
from jaxtag.evaluation import Section
from jaxtag.evaluation.style import colours, panels
from jaxtag.images import drop_soft_pixels
from jaxtag.metrics import Estimate
from jaxtag.studies.experiment import Experiment
from jaxtag.studies.response import Response, draw_response, performance_under, response_numbers
from jaxtag.taggers import Tagger

THRESHOLDS = (0.1, 0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 15.0, 20.0, 30.0, 50.0)
NOTABLE_LOSS = 0.005  # of AUC: above the chance differences between trainings


def onset(response: Response) -> float | None:
    """Find the pixel threshold at which a tagger's performance starts to fall for good.

    A fall is an AUC below that at the first threshold by over 0.005, and by over two standard errors.

    Args:
        response: The ROC curve of the same jets at each threshold in GeV, in rising order.

    Returns:
        The lowest threshold at which, and at all above which, there is such a fall. It is None if the highest
        threshold shows none.
    """
    first, found = next(iter(response.values())), None
    for threshold, roc in reversed(response.items()):
        loss = first.auc_minus(roc)
        if not (loss.value > NOTABLE_LOSS and loss.exceeds(0)):
            break
        found = threshold
    return found


def cutoff_section(
    taggers: Mapping[str, Tagger],
    test: Labelled,
    retrained: Mapping[str, Mapping[float, Tagger]] | None = None,
) -> Section:
    """Build the report section on performance when pixels below a threshold in E_T are removed.

    Args:
        taggers: Taggers that were trained without a threshold and meet it only in the test, by name.
        test: The test jets, labelled 1 for signal and 0 for background.
        retrained: Under each name, a tagger for each of `THRESHOLDS` in GeV, which was trained with that threshold.

    Returns:
        A section with the AUC and the rejection against the threshold, and each tagger's `onset`.
    """
    responses = {
        (name, "retrained"): {
            x: performance_under(series[x], test, drop_soft_pixels, [x])[x] for x in THRESHOLDS
        }
        for name, series in (retrained or {}).items()
    }
    responses |= {
        (name, "unchanged"): performance_under(x, test, drop_soft_pixels, THRESHOLDS)
        for name, x in taggers.items()
    }

    figure, axes = panels(2, size=(5.4, 4.6))
    palette, sentences = colours(name for name, _ in responses), []
    numbers: dict[str, Any] = {}
    for (name, kind), response in responses.items():
        row, start = response_numbers(response, THRESHOLDS[0]), onset(response)
        numbers.setdefault(kind, {})[name] = row | {"onset": start}
        line = {"marker": "o", "markersize": 4} if kind == "retrained" else {"linestyle": "--"}
        draw_response(axes, THRESHOLDS, row, color=palette[name], label=f"{name}, {kind}", **line)
        if start is None:
            sentences.append(f"{name}, {kind}, has no lasting loss.")
        else:
            loss = Estimate(
                *(row[key][THRESHOLDS.index(start)] for key in ("auc_loss", "auc_loss_error"))
            )
            sentences.append(
                f"{name}, {kind}, starts to fall at {start:g} GeV, where it has lost {loss} of AUC."
            )
    for ax in axes:
        ax.set(
            xscale="log", xlabel="Pixel $E_T$ threshold [GeV]", xlim=(THRESHOLDS[0], THRESHOLDS[-1])
        )
        ax.xaxis.set_major_formatter("{x:g}")
    axes[0].legend(frameon=False)
    sizes = {
        x.provenance["train_jets"] for series in (retrained or {}).values() for x in series.values()
    }
    return Section(
        "Pixel threshold",
        [
            " ".join(sentences),
            f"A fall is a loss of over {NOTABLE_LOSS} in AUC, and of over two standard "
            f"errors, on {len(test.jets):,} test jets. "
            + (
                f"Retrained taggers learned from {min(sizes):,} jets with the threshold. "
                if sizes
                else ""
            )
            + "Unchanged ones meet it only in the test.",
        ],
        [["AUC at GeV", *(f"{name}, {kind}" for name, kind in responses)]]
        + [
            [f"{x:g}", *(str(response[x].auc()) for response in responses.values())]
            for x in THRESHOLDS
        ],
        {"cutoff": (figure, "Bands are one standard error, most of which the points share.")},
        {"thresholds": THRESHOLDS, "test_jets": len(test.jets), **numbers},
    )


def run_study(run: Experiment) -> Section:
    """Repeat the study of DeepTop's appendix B, retraining the minimal network at each pixel threshold.

    Args:
        run: The experiment that supplies the jets and the taggers.

    Returns:
        The `cutoff_section` of the run's taggers and the retrained ones.
    """
    retrained = {
        threshold: run.train(
            f"studies/threshold={threshold:g}",
            run.taggers["deeptop_minimal"].with_inputs(threshold=threshold),
            jets=run.preset.scan_jets,
        )[0]
        for threshold in THRESHOLDS
    }
    return cutoff_section(run.taggers, run.data["test"], {"deeptop_minimal": retrained})
