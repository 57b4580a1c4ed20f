"""Where a run's jets come from: our simulated copy of a set, or a user's files."""

from __future__ import annotations

import argparse
import glob
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jaxtag
from experiments.leaderboard.sets import BenchmarkSet
from experiments.options import on_disk, size_factor
from jaxtag.scripting import progress_bar, simulate_with
from jaxtag.simulation import SPLITS, Request, Sample

DATA_SUFFIXES = (".h5", ".hdf5", ".npz", ".root", ".parquet")


@dataclass
class Copy:
    benchmark: BenchmarkSet
    options: argparse.Namespace
    is_public = False

    def samples(self) -> list[Sample]:
        return [Sample(name, seed=self.options.seed) for name in self.benchmark.samples.values()]

    def jets_per_class(self) -> dict[str, int]:
        sizes = self.benchmark.presets[self.options.preset]
        factor = size_factor(self.options, sum(sizes)) / len(self.benchmark.samples)
        return {split: max(round(n * factor), 2) for split, n in zip(SPLITS, sizes, strict=True)}

    def describe(self) -> dict[str, Any]:
        return {"samples": [x.describe() for x in self.samples()], "jets": self.jets_per_class()}

    def load(self, folder: Path) -> dict[str, jaxtag.Labelled]:
        sizes, tracks = self.jets_per_class(), list(dict(self.benchmark.tracks))
        return {
            split: on_disk(
                simulate_with(
                    self.options, [Request(x, sizes[split], split) for x in self.samples()]
                ),
                folder,
                list(self.benchmark.samples),
                tracks,
            )
            for split in SPLITS
        }

    def remarks(self, sizes: dict[str, int]) -> list[str]:
        return [
            f"These jets are a simulated copy of the set, not the public files (Zenodo {self.benchmark.zenodo}). "
            f"{self.benchmark.caveat} To set figures beside published ones, run with --files instead."
        ]


class Files:
    def __init__(self, benchmark: BenchmarkSet, options: argparse.Namespace) -> None:
        if options.jets is not None:
            raise jaxtag.JaxtagError("--jets does not apply to --files, whose jets are all used")
        self.benchmark = benchmark
        self.paths = dict(zip(SPLITS, map(_paths, options.files), strict=True))
        every = [path.resolve() for paths in self.paths.values() for path in paths]
        if repeated := [path for path in every if every.count(path) > 1]:
            raise jaxtag.JaxtagError(f"{repeated[0]} is in more than one split")
        formats = set()
        for path in every:
            with jaxtag.data.JetFile(path) as file:
                formats.add(file.format)
        self.is_public = formats <= set(benchmark.formats)

    def describe(self) -> dict[str, Any]:
        return {
            "files": {
                split: [[path.name, path.stat().st_size] for path in paths]
                for split, paths in self.paths.items()
            }
        }

    def load(self, folder: Path) -> dict[str, jaxtag.Labelled]:
        tracks, classes = dict(self.benchmark.tracks), tuple(self.benchmark.samples)
        options = jaxtag.data.ReadOptions(
            columns=tracks if self.is_public else {}, particle_inputs=list(tracks)
        )
        splits: dict[str, jaxtag.Labelled] = {}
        for split, paths in self.paths.items():
            reader = jaxtag.data.Reader(paths, options=options, progress=progress_bar)
            found = jaxtag.data.load_labelled(reader, folder=folder)
            if len(found.class_names()) != len(classes):
                raise jaxtag.JaxtagError(
                    f"the {split} files have {len(found.class_names())} classes, and "
                    f"{self.benchmark.title} has {len(classes)}"
                )
            splits[split] = found.numbered_as(classes)
        return splits

    def remarks(self, sizes: dict[str, int]) -> list[str]:
        if not self.is_public:
            return [
                f"These files are not in the layout of the public set (Zenodo {self.benchmark.zenodo}), "
                "so the published results are not shown."
            ]
        departures = [
            f"{sizes[split]:,} {split} jets, of {official:,}"
            for split, official in zip(SPLITS, self.benchmark.official, strict=True)
            if sizes[split] != official
        ]
        verdict = f"Unlike the official splits, they have {'; '.join(departures)}."
        return [
            f"These files are in the layout of the public set (Zenodo {self.benchmark.zenodo}). "
            + (verdict if departures else "They have the sizes of its official splits.")
        ]


def _paths(text: str) -> list[Path]:
    """A file, the data files of a folder, or those of a pattern; several are joined by commas."""
    whole = Path(text).expanduser()
    if whole.is_file():
        return [whole]
    if "," in text and not whole.is_dir():
        return [path for part in text.split(",") for path in _paths(part.strip())]
    if whole.is_dir():
        found = [path for path in whole.iterdir() if path.suffix.lower() in DATA_SUFFIXES]
    else:
        found = [Path(name) for name in glob.glob(str(whole))]  # noqa: PTH207 (patterns may be absolute)
    if not found:
        raise jaxtag.JaxtagError(f"{text} is not a file, nor a folder or a pattern with any")
    return sorted(found)
