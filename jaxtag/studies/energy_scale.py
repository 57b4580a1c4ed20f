"""Performance against a miscalibrated energy scale."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from jaxtag.data.labelled import Labelled
from jaxtag.evaluation import Section
from jaxtag.evaluation.style import colours, panels
from jaxtag.jets import Jets
from jaxtag.metrics import Estimate, mean_of
from jaxtag.studies.experiment import Experiment
from jaxtag.studies.response import draw_response, response_numbers
from jaxtag.studies.signals import WORKING_POINT, threshold_for
from jaxtag.taggers import Tagger

FACTORS = tuple(round(0.75 + 0.025 * step, 3) for step in range(21))
QUOTED = (0.75, 0.9, 1.1, 1.25)
HARDENING = 0.1  # the width of the energy jitter that the hardened network trains with


def scale_energy(jets: Jets, factor: float) -> Jets:
    """Return the ``jets`` with each constituent's four-momentum multiplied by ``factor``. Extra columns are kept."""
    return replace(jets, pt=jets.pt * np.float32(factor), mass=jets.mass * np.float32(factor))


def energy_scale_section(
    taggers: Mapping[str, Tagger], calibration: Labelled, test: Labelled
) -> Section:
    """Build the report section on performance when the energy scale is wrong by a factor of 0.75 to 1.25.

    Args:
        taggers: The trained taggers, by name.
        calibration: Unscaled jets, on which each tagger's cut is fixed to keep 50% of the signal.
        test: Other labelled jets, whose energies are scaled.

    Returns:
        A section with each tagger's AUC, rejection, and signal efficiency at the fixed cut, against the factor.
        The cut and that efficiency do not use the jets' weights.
    """
    figure, axes = panels(3, size=(4.4, 4.2))
    signal, palette, numbers = np.asarray(test.labels) == 1, colours(taggers), {}
    for name, tagger in taggers.items():
        scores = {
            factor: tagger.score(scale_energy(test.jets, factor), any_jets=True)
            for factor in FACTORS
        }
        threshold = threshold_for(tagger, calibration)
        row = response_numbers({factor: test.roc(x) for factor, x in scores.items()}, 1.0)
        row["efficiency"], row["efficiency_error"] = np.transpose(
            [mean_of(x[signal] > threshold) for x in scores.values()]
        ).tolist()
        numbers[name] = row
        draw_response(axes, FACTORS, row, color=palette[name], label=name)
        axes[2].plot(FACTORS, row["efficiency"], color=palette[name])
    for ax in axes:
        ax.set(xlabel="Energy scale factor", xlim=(FACTORS[0], FACTORS[-1]))
        ax.grid(visible=True, alpha=0.25)
    axes[2].set_ylabel(r"Signal efficiency $\epsilon_S$ at a fixed cut")
    figure.legend(
        *axes[0].get_legend_handles_labels(),
        loc="outside upper center",
        ncols=len(taggers),
        frameon=False,
        fontsize=11,
    )

    def at(row: Mapping[str, Any], name: str, factor: float) -> Estimate:
        return Estimate(*(row[key][FACTORS.index(factor)] for key in (name, f"{name}_error")))

    worst = {name: FACTORS[np.argmax(row["auc_loss"])] for name, row in numbers.items()}
    losses = (
        f"{name} {at(numbers[name], 'auc_loss', factor)} at {factor:g}"
        for name, factor in worst.items()
    )
    return Section(
        "Energy scale",
        [
            f"With the energies of {len(signal):,} test jets scaled by {FACTORS[0]} to {FACTORS[-1]}, "
            f"the largest losses of AUC are: {'; '.join(losses)}.",
            f"Losses are measured on the same jets. The fixed cut keeps {WORKING_POINT:.0%} of "
            "the signal in separate, unscaled jets.",
        ],
        [["Tagger", "AUC", *(f"Loss at {factor:g}" for factor in QUOTED)]]
        + [
            [name, str(at(row, "auc", 1.0)), *(str(at(row, "auc_loss", x)) for x in QUOTED)]
            for name, row in numbers.items()
        ],
        {"energy_scale": (figure, "Bands are one standard error, most of which the points share.")},
        {"factors": FACTORS, "test_jets": len(signal), "taggers": numbers},
    )


def run_study(run: Experiment) -> Section:
    """The plain network, and one hardened by training on smeared energies, beside the BDTs."""
    (hardened,) = run.train(
        "deeptop_hardened", run.taggers["deeptop_minimal"].with_inputs(energy_jitter=HARDENING)
    )
    taggers = {"deeptop_minimal": run.taggers["deeptop_minimal"], "deeptop_hardened": hardened}
    taggers |= {name: run.taggers[name] for name in ("softdrop_bdt", "mother_of_taggers")}
    return energy_scale_section(taggers, run.data["validation"], run.data["test"])
