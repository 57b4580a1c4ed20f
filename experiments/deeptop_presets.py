"""The sizes and recipes of the DeepTop experiment, and how they depart from the paper."""

from __future__ import annotations

import argparse
from dataclasses import asdict, dataclass, replace

import jaxtag
from jaxtag.simulation import SPLITS, PtWindow

PRESETS = ("quick", "standard", "paper")
FEWEST_JETS = 100


@dataclass(frozen=True)
class Preset:
    name: str
    jets: dict[str, int]
    """Per class, in each split."""
    recipe: jaxtag.training.Recipe
    image_scale: float
    """The GeV that make a pixel value of 1."""

    def section(self) -> jaxtag.report.Section:
        """The report's account of this preset, beside the paper's."""

        def rows(preset: Preset) -> dict[str, str]:
            sizes = {f"{split} jets per class": f"{jets:,}" for split, jets in preset.jets.items()}
            recipe = {
                name.replace("_", " "): str(value) for name, value in asdict(preset.recipe).items()
            }
            return sizes | recipe | {"image scale": f"{preset.image_scale:g} GeV"}

        ours, paper = rows(self), rows(_paper())
        departures = [name for name in ours if ours[name] != paper[name]]
        return jaxtag.report.Section(
            "This run and the paper",
            [
                f"This run departs from the paper in: {', '.join(departures)}."
                if departures
                else "This run has the paper's sizes and recipe.",
                "The network's architecture and the BDTs' settings are the paper's. Events are from "
                "Pythia 8 at 14 TeV without multiple interactions. The calorimeter is jaxtag's own, "
                "modelled on Delphes, and initial-state radiation stays below the hard scale.",
            ],
            [
                ["Setting", f"This run ({self.name})", "Paper"],
                *([name, ours[name], paper[name]] for name in ours),
            ],
        )


def _sizes(*jets: int) -> dict[str, int]:
    return dict(zip(SPLITS, jets, strict=True))


def _paper() -> Preset:
    return Preset("paper", _sizes(150_000, 150_000, 300_000), jaxtag.training.PAPER_RECIPE, 600.0)


def presets(window: PtWindow) -> dict[str, Preset]:
    recipe = jaxtag.training.Recipe
    # Short runs need larger inputs than the paper's: 3 GeV to a unit for jets from 350 GeV.
    scale = round(3 * window.low / 350, 1)
    return {
        "quick": Preset("quick", _sizes(14_000, 2_000, 6_000), recipe(epochs=10), scale),
        "standard": Preset(
            "standard", _sizes(80_000, 8_000, 40_000), recipe(epochs=12, weight_decay=2e-4), scale
        ),
        "paper": _paper(),
    }


def choose_preset(options: argparse.Namespace, window: PtWindow) -> Preset:
    """The named preset, with the options that replace parts of it."""
    preset = presets(window)[options.preset]
    changes = {
        name: value
        for name in ("epochs", "learning_rate")
        if (value := getattr(options, name)) is not None
    }
    preset = replace(preset, recipe=replace(preset.recipe, **changes))
    if options.jets is None:
        return preset
    if options.jets < FEWEST_JETS:
        raise jaxtag.JaxtagError(f"--jets must be at least {FEWEST_JETS}, not {options.jets}")
    total = sum(preset.jets.values())
    return replace(
        preset,
        jets={split: round(jets * options.jets / total) for split, jets in preset.jets.items()},
    )
