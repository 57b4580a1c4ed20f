"""The three benchmark sets: their classes, their sizes, how taggers read them, and the published results."""

from typing import Any, NamedTuple

from jaxtag.simulation import JETCLASS_CLASSES

Sizes = tuple[int, int, int]
"""Of the training, validation and test splits, over all classes."""


class BenchmarkSet(NamedTuple):
    title: str
    zenodo: int
    samples: dict[str, str]
    """Our copy of each class, in the order of the labels."""
    radius: float
    types: Any
    """As for `jaxtag.inputs.FromParticles`."""
    mirror: str
    presets: dict[str, Sizes]
    official: Sizes
    formats: tuple[str, ...]
    """What `jaxtag info` calls the public files."""
    published: list[list[str]]
    caveat: str
    tracks: tuple[tuple[str, str], ...] = ()
    """Our names for the extra columns, and the public files'."""


SETS = {
    "top": BenchmarkSet(
        "Top tagging reference",
        2603256,
        {"QCD": "qcd-reference", "top": "top-reference"},
        radius=0.8,
        types=False,
        mirror="both",
        presets={
            "quick": (70_000, 6_000, 34_000),
            "standard": (400_000, 20_000, 100_000),
            "paper": (1_200_000, 400_000, 400_000),
        },
        official=(1_211_000, 403_000, 404_000),
        formats=("top tagging reference",),
        published=[
            ["Network", "Parameters", "AUC", "R50", "R30"],
            ["PFN", "", "0.9819", "247", "888"],
            ["ParticleNet", "366,000", "0.9858", "397", "1,615"],
            ["ParT", "2,100,000", "0.9858", "413", "1,602"],
            ["L-GATr-slim", "2,000,000", "0.9869", "546", "2,264"],
            ["LorentzNet", "224,000", "0.9870", "534", "2,193"],
            ["PELICAN", "208,000", "0.9870", "", "2,250"],
            ["ParT, pretrained on JetClass", "2,100,000", "0.9877", "691", "2,766"],
        ],
        caveat="The copy is a little easier than the public set.",
    ),
    "quark-gluon": BenchmarkSet(
        "Quark/gluon reference",
        3164691,
        {"gluon": "gluon-reference", "quark": "quark-reference"},
        radius=0.4,
        types="full",
        mirror="eta",  # in φ it would turn the charges, and most of these quarks are u quarks
        presets={
            "quick": (28_000, 2_000, 10_000),
            "standard": (200_000, 10_000, 50_000),
            "paper": (1_600_000, 200_000, 200_000),
        },
        official=(1_600_000, 200_000, 200_000),
        formats=("EnergyFlow",),
        published=[
            ["Network", "AUC", "R50"],
            ["PFN", "0.905", ""],
            ["ParticleNet", "0.9116", ""],
            ["LorentzNet", "0.9161", "43.2"],
            ["ParT", "0.9203", ""],
            ["PELICAN", "0.9252", ""],
        ],
        caveat="The copy has other events, from a later Pythia.",
    ),
    "jetclass": BenchmarkSet(
        "JetClass",
        6619768,
        {name: f"jetclass-{name.lower()}" for name in JETCLASS_CLASSES},
        radius=0.8,
        types=True,
        mirror="none",  # it would have to turn the signs of d0 and dz too
        presets={
            "quick": (36_000, 3_000, 11_000),
            "standard": (300_000, 10_000, 50_000),
            "paper": (2_000_000, 100_000, 200_000),
        },
        official=(100_000_000, 5_000_000, 20_000_000),
        formats=("ROOT",),
        published=[
            ["Network", "Training jets", "Accuracy"],
            ["PFN", "100,000,000", "0.772"],
            ["ParticleNet", "100,000,000", "0.844"],
            ["ParT", "2,000,000", "0.836"],
            ["ParT", "100,000,000", "0.861"],
        ],
        caveat="The copy's hard processes are Pythia's own, where the public set has MadGraph's.",
        tracks=(
            ("d0", "part_d0val"),
            ("dz", "part_dzval"),
            ("d0_error", "part_d0err"),
            ("dz_error", "part_dzerr"),
        ),
    ),
}
