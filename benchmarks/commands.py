"""``jaxtag train`` and ``jaxtag score`` as whole processes, from a file and with an empty compilation cache.

PyTorch has the same default network, and pays for none of that: it is timed warm, on ready-made inputs.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import jaxtag
from benchmarks.files import WRITERS
from benchmarks.harness import Case, Contender, Work, mostly_close
from benchmarks.inputs import fat_jets, flow_jets
from benchmarks.networks import Job, torch_peers
from benchmarks.startup import run_python
from jaxtag.data.loading import VALIDATION_SHARE

# Jets and epochs to train on, and jets to score: about a minute's work, and half of that.
SIZES = {
    "convnet": (200_000, 3, 800_000),
    "fcn": (80_000, 2, 300_000),
    "gru": (200_000, 3, 800_000),
}
PEER_JETS = 2000


def _write(job: Job, folder: Path) -> None:
    WRITERS["plain HDF5"](folder / "jets.h5", job.data())
    weights = job._replace(jets=PEER_JETS).first_weights()
    replace(job.tagger, weights=weights).save(folder / "first.tagger")


def _command(folder: Path, *arguments: Any) -> Work:
    def run() -> Any:
        with tempfile.TemporaryDirectory(dir=folder) as own:
            output = Path(own, "scores.npz" if arguments[0] == "score" else "new.tagger")
            run_python(["-m", "jaxtag", *map(str, arguments), "-o", str(output)], Path(own))
            return np.load(output)["score"] if arguments[0] == "score" else []

    return run


def cases() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as name:
        folder, file = Path(name), Path(name, "jets.h5")

        def case(title: str, jets: int, job: Job, peers: list[Contender], *arguments: Any) -> Case:
            return Case(
                title,
                jets,
                Contender("jaxtag", partial(_command, folder, *arguments), repeat=False),
                [peer._replace(items=PEER_JETS, fresh=False) for peer in peers],
                mostly_close(1e-3, 0) if arguments[0] == "score" else None,
                before=Contender("files", partial(_write, job, folder)),
            )

        for model, (jets, epochs, scored) in SIZES.items():
            sample = (fat_jets if model == "convnet" else flow_jets)(PEER_JETS).jets
            tagger, recipe = (
                jaxtag.default_tagger(model, sample),
                jaxtag.default_recipe(model, jets),
            )
            jobs = [
                Job(tagger, PEER_JETS, size, replace(recipe, batch_size=size))
                for size in (128, 1000)
            ]
            for job in jobs:
                yield case(
                    f"jaxtag train --model {model}, batch {job.batch_size}",
                    round(jets * epochs * (1 - VALIDATION_SHARE)),
                    job._replace(jets=jets),
                    torch_peers("training", [job]),
                    *("train", file, "--model", model, "--epochs", epochs),
                    *("--batch-size", job.batch_size),
                )
            yield case(
                f"jaxtag score, {model}",
                scored,
                jobs[0]._replace(jets=scored),
                torch_peers("scoring", jobs),
                *("score", folder / "first.tagger", file),
            )
