"""What each preprocessing step does to the mass of an image (DeepTop's figure 2)."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise, product
from typing import Any

import numpy as np

from jaxtag.evaluation import Section
from jaxtag.evaluation.style import SEQUENCE, panels
from jaxtag.images import mass_by_step
from jaxtag.images.pixels import Quantity
from jaxtag.jets import Jets
from jaxtag.metrics import mean_of
from jaxtag.simulation import Calorimeter, PtWindow, Request, Selection, highest_forward_pt
from jaxtag.studies.experiment import CLASSES, Experiment

QUANTITIES: dict[Quantity, str] = {"e": "E", "et": "E_T"}
FORWARD = Selection(min_eta=2.0, max_eta=3.5)
FORWARD_CALORIMETER = Calorimeter(max_eta=5.0, eta_cells=100)
PAPER_WINDOW = PtWindow(350, 450)


def image_mass_section(samples: Mapping[str, Mapping[str, Jets]], note: str = "") -> Section:
    """Build the report section on how each preprocessing step changes an image's mass (DeepTop's figure 2).

    Args:
        samples: The jets by the name of their region of η, and then by the name of their class.
        note: A sentence to add to the text.

    Returns:
        A section with the mass in GeV after each step, for images of E and of E_T.
    """
    masses = {
        (region, name, quantity): mass_by_step(jets, quantity)
        for region, classes in samples.items()
        for (name, jets), quantity in product(classes.items(), QUANTITIES)
    }
    numbers: dict[str, Any] = {}
    rows = []
    for (region, name, quantity), steps in masses.items():
        start = mean_of(steps["pixelate"])
        changes = {
            after: mean_of(steps[after] - steps[before]) for before, after in pairwise(steps)
        }
        entry = {"jets": len(steps["pixelate"]), **start.numbers("mean_mass")}
        for step, change in changes.items():
            entry |= change.numbers(f"change_by_{step}")
        entry["largest_change_by_shift"] = float(np.abs(steps["shift"] - steps["pixelate"]).max())
        numbers.setdefault(region, {}).setdefault(name, {})[quantity] = entry
        cells = (f"{x.value:+.1f} ± {x.error:.1f}" for x in changes.values())
        rows.append(
            [f"{name}, {region}", f"{entry['jets']:,}", QUANTITIES[quantity], str(start), *cells]
        )

    largest = max(
        x["et"]["largest_change_by_shift"] for classes in numbers.values() for x in classes.values()
    )
    factors = [
        f"{1 + x['e']['change_by_shift'] / x['e']['mean_mass']:.2f} for {name} jets at {region}"
        for region, classes in numbers.items()
        for name, x in classes.items()
    ]
    return Section(
        "Image mass",
        [
            f"The shift changes no jet's E_T image mass by more than {largest:.2g} GeV. "
            f"It multiplies the mean E image mass by {', '.join(factors)}.",
            f"The table has the mean mass in GeV, and how much each step adds to it. {note}",
        ],
        [["Jets", "Count", "Image", "Pixelated", *map(str.capitalize, changes)], *rows],
        {
            "image_mass": (
                _figure(masses, len(samples)),
                "Curves that lie on one another are steps that keep the mass.",
            )
        },
        numbers,
    )


def _figure(
    masses: Mapping[tuple[str, str, Quantity], Mapping[str, np.ndarray]], regions: int
) -> Any:
    columns = regions * len(QUANTITIES)
    classes = list(dict.fromkeys(name for _, name, _ in masses))
    figure, axes = panels(columns, len(classes), size=(3.7, 3.2))
    ordered = sorted(masses.items(), key=lambda item: classes.index(item[0][1]))
    for ax, ((region, name, quantity), steps) in zip(axes, ordered, strict=True):
        edges = np.linspace(0, 1.1 * max(np.quantile(x, 0.97) for x in steps.values()), 41)
        for (step, mass), line in zip(steps.items(), SEQUENCE, strict=False):
            ax.stairs(
                np.histogram(mass, edges)[0] / len(mass) / edges[1], edges, label=step, **line
            )
        ax.set(
            title=f"{name}, {region}, ${QUANTITIES[quantity]}$ images",
            xlabel="Image mass [GeV]",
            xlim=edges[[0, -1]],
        )
        ax.locator_params(nbins=5)
    for ax in axes[::columns]:
        ax.set_ylabel("Share of jets [1/GeV]")
    figure.legend(
        *axes[0].get_legend_handles_labels(),
        loc="outside upper center",
        ncols=5,
        frameon=False,
        fontsize=12,
    )
    return figure


def run_study(run: Experiment) -> Section:
    """DeepTop's figure 2."""
    window = run.samples[0].pt
    window = window if window.low <= highest_forward_pt(FORWARD.min_eta) else PAPER_WINDOW
    samples = (
        replace(x, pt=window, detector=FORWARD_CALORIMETER, selection=FORWARD) for x in run.samples
    )
    forward = run.simulate([Request(x, run.preset.extra_jets, "test") for x in samples])
    return image_mass_section(
        {
            "|η| < 1": {
                name: run.data["test"].of_class(label)
                for name, label in zip(CLASSES, (1, 0), strict=True)
            },
            "|η| > 2": {
                name: table.to_jets() for name, table in zip(CLASSES, forward, strict=True)
            },
        },
        note=f"The forward jets have {window} GeV and |η| < {FORWARD.max_eta:g}, "
        f"with towers to |η| = {FORWARD_CALORIMETER.max_eta:g}.",
    )
