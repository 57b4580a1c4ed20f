"""Trained taggers on signals that they never saw: other numbers of prongs, and other masses."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from jaxtag.data.labelled import Labelled
from jaxtag.evaluation import Section
from jaxtag.evaluation.style import colours, panels
from jaxtag.jets import Jets
from jaxtag.metrics import Estimate, mean_of
from jaxtag.simulation import Request
from jaxtag.simulation.processes import TOP_MASS
from jaxtag.studies.experiment import Experiment
from jaxtag.taggers import Tagger

WORKING_POINT = 0.5
SHIFTED_MASSES = (130.0, 150.0, 200.0, 220.0)


def threshold_for(
    tagger: Tagger, calibration: Labelled, efficiency: float = WORKING_POINT
) -> float:
    """The score that this share of the signal jets exceeds."""
    return float(np.nanquantile(tagger.score(calibration.of_class(1)), 1 - efficiency))


def efficiencies(
    tagger: Tagger,
    calibration: Labelled,
    samples: Mapping[str, Jets],
    efficiency: float = WORKING_POINT,
) -> dict[str, Estimate]:
    """Measure the share of each sample's jets that passes a fixed cut on a tagger's score.

    The jets' weights are not used.

    Args:
        tagger: A trained tagger.
        calibration: Labelled jets, on whose signal the cut is set.
        samples: The jets to test, by name.
        efficiency: The share of the calibration's signal that the cut keeps.

    Returns:
        Each sample's efficiency, with its statistical error.
    """
    threshold = threshold_for(tagger, calibration, efficiency)
    return {name: mean_of(tagger.score(jets) > threshold) for name, jets in samples.items()}


def signals_section(
    taggers: Mapping[str, Tagger],
    calibration: Labelled,
    by_mass: Mapping[float, Jets],
    others: Mapping[str, Jets],
    *,
    nominal_mass: float,
    signal: str = "signal",
) -> Section:
    """Build the report section on how taggers respond to signals that they were not trained on.

    Args:
        taggers: The trained taggers, by name. The text describes the first.
        calibration: Labelled jets, on which each tagger's cut is set to keep 50% of the signal.
        by_mass: Jets of the trained kind of signal, by the particle's mass in GeV.
        others: Any other samples of jets, by name.
        nominal_mass: The mass in GeV that the taggers were trained on, which must be among those of ``by_mass``.
        signal: The signal particle's name in the text and the figure, such as "top".

    Returns:
        A section with the share of each sample that passes each tagger's cut.
    """
    names = {mass: f"{mass:g} GeV {signal} jets" for mass in sorted(by_mass)}
    samples = {name: by_mass[mass] for mass, name in names.items()} | dict(others)
    found = {name: efficiencies(tagger, calibration, samples) for name, tagger in taggers.items()}

    first, own = next(iter(found.items()))
    nominal = own[names[nominal_mass]]
    changed = {sample: x for sample, x in own.items() if sample != names[nominal_mass]}
    lower = [sample for sample, x in changed.items() if nominal.minus(x).exceeds(0, sigmas=3)]
    return Section(
        "Other signals",
        [
            f"With a cut that keeps {nominal} of {names[nominal_mass]}, {first} keeps "
            + ", ".join(f"{x} of {sample}" for sample, x in changed.items())
            + ". It is lower by over three standard errors for "
            f"{'all of them' if len(lower) == len(changed) else ', '.join(lower) or 'none'}.",
            f"Each tagger's cut keeps {WORKING_POINT:.0%} of the signal in separate jets. "
            "The table has the shares that pass.",
        ],
        [["Sample", "Jets", *taggers]]
        + [
            [sample, f"{len(jets):,}", *(str(x[sample]) for x in found.values())]
            for sample, jets in samples.items()
        ],
        {"signals": (_figure(found, names, list(others), signal), "Bars are one standard error.")},
        {
            name: {
                sample: x.numbers("efficiency") | {"jets": len(samples[sample])}
                for sample, x in row.items()
            }
            for name, row in found.items()
        },
    )


def _figure(
    found: Mapping[str, Mapping[str, Estimate]],
    masses: Mapping[float, str],
    others: list[str],
    signal: str,
) -> Any:
    figure, (left, right) = panels(2, size=(5.2, 4.2), sharey=True)
    width, palette = 0.8 / len(found), colours(found)
    for index, (name, row) in enumerate(found.items()):
        left.errorbar(
            list(masses),
            *np.transpose([row[x] for x in masses.values()]),
            fmt="o-",
            color=palette[name],
            label=name,
        )
        values, errors = np.reshape([row[x] for x in others], (-1, 2)).T
        right.bar(
            np.arange(len(others)) - 0.4 + (index + 0.5) * width,
            values,
            width,
            yerr=errors,
            color=palette[name],
        )
    left.set(xlabel=f"Mass of the {signal} [GeV]", ylabel="Share of jets that pass", ylim=(0, None))
    right.set_xticks(range(len(others)), others)
    right.legend(*left.get_legend_handles_labels(), frameon=False)
    return figure


def run_study(run: Experiment) -> Section:
    """DeepTop's section 3: two prongs at the top's mass, and three at other masses."""
    top, test = run.samples[0], run.data["test"]
    samples = [
        replace(top, process="wprime"),
        *(replace(top, mass=mass) for mass in SHIFTED_MASSES),
    ]
    tables = run.simulate([Request(x, run.preset.extra_jets, "test") for x in samples])
    wprime, *shifted = (table.to_jets() for table in tables)
    return signals_section(
        run.taggers,
        run.data["validation"],
        dict(zip(SHIFTED_MASSES, shifted, strict=True)) | {TOP_MASS: test.of_class(1)},
        {f"{TOP_MASS:g} GeV W′ jets": wprime, "QCD jets": test.of_class(0)},
        nominal_mass=TOP_MASS,
        signal="top",
    )
