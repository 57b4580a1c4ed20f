"""The sizes and recipes of the DeepTop experiment, and how they depart from the paper."""

from __future__ import annotations

import argparse
from dataclasses import dataclass, replace
from typing import Any

import jaxtag
from experiments.options import departures_section, size_factor
from jaxtag.scripting import chosen_recipe
from jaxtag.simulation import SPLITS, PtWindow

INCLUDED_MODELS = {"standard": ("transformer",)}
"""Those from beyond the paper that a preset always trains."""


@dataclass(frozen=True)
class Preset:
    name: str
    jets: dict[str, int]
    """Per class, in each split."""
    recipe: jaxtag.training.Recipe
    image_scale: float
    """The GeV that make a pixel value of 1."""
    scan_jets: int
    """Training jets per class, for the studies that train many networks."""
    extra_jets: int
    """In each sample that only a study needs."""

    def describe(self) -> dict[str, Any]:
        return vars(self) | {"recipe": self.recipe.describe()}

    def section(self) -> jaxtag.evaluation.Section:
        """The report's account of this preset, beside the paper's."""

        def rows(preset: Preset) -> dict[str, str]:
            sizes = {f"{split} jets per class": f"{jets:,}" for split, jets in preset.jets.items()}
            recipe = {
                name.replace("_", " "): str(value)
                for name, value in preset.recipe.describe().items()
            }
            return sizes | recipe | {"image scale": f"{preset.image_scale:g} GeV"}

        return departures_section(
            self.name,
            rows(self),
            rows(_paper()),
            "The network's architecture and the BDTs' settings are the paper's. Events are from "
            "Pythia 8 at 14 TeV without multiple interactions. The calorimeter is jaxtag's own, "
            "modelled on Delphes, and initial-state radiation stays below the hard scale.",
        )


def _sizes(*jets: int) -> dict[str, int]:
    return dict(zip(SPLITS, jets, strict=True))


def _paper() -> Preset:
    return Preset(
        "paper",
        _sizes(150_000, 150_000, 300_000),
        jaxtag.training.PAPER_RECIPE,
        600.0,
        150_000,
        10_000,
    )


def presets(window: PtWindow) -> dict[str, Preset]:
    recipe = jaxtag.training.Recipe
    # Short runs need larger inputs than the paper's: 3 GeV to a unit for jets from 350 GeV.
    scale = round(3 * window.low / 350, 1)
    return {
        "quick": Preset(
            "quick", _sizes(14_000, 2_000, 6_000), recipe(epochs=10), scale, 6_000, 2_000
        ),
        "standard": Preset(
            "standard",
            _sizes(160_000, 8_000, 50_000),
            recipe(epochs=8, weight_decay=1e-4),
            scale,
            20_000,
            10_000,
        ),
        "paper": _paper(),
    }


def choose_preset(options: argparse.Namespace, window: PtWindow) -> Preset:
    """The named preset, with the options that replace parts of it."""
    preset, sizes = (presets(window)[x] for x in (options.preset, options.sizes or options.preset))
    factor = size_factor(options, sum(sizes.jets.values()))
    return replace(
        preset,
        recipe=chosen_recipe(options, preset.recipe),
        jets={split: round(jets * factor) for split, jets in sizes.jets.items()},
        scan_jets=round(sizes.scan_jets * factor),
        extra_jets=round(sizes.extra_jets * factor),
    )
