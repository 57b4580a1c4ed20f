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
from jaxtag.taggers.named import MODERN_MODELS

# Jets and epochs to train on, and jets to score: about a minute's work, and half of that.
SIZES = {
    "convnet": (200_000, 3, 800_000),
    "fcn": (80_000, 2, 300_000),
    "gru": (200_000, 3, 800_000),
    "pfn": (400_000, 5, 2_000_000),
    "transformer": (120_000, 3, 600_000),
    "subjet_net": (80_000, 3, 400_000),
}
PEER_JETS, WRONG_LABELS = 2000, 0.35


def _write(job: Job, folder: Path) -> None:
    data = job.data()
    if job.recipe().thinning:
        # It would skip these few jets once they were learned by heart. With wrong labels, none is easy.
        is_wrong = np.random.default_rng(0).random(job.jets) < WRONG_LABELS
        data = replace(data, labels=data.labels ^ is_wrong)
    WRITERS["plain HDF5"](folder / "jets.h5", data)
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
            sample = (flow_jets if model in ("fcn", "gru") else fat_jets)(PEER_JETS).jets
            tagger, recipe = (
                jaxtag.default_tagger(model, sample),
                jaxtag.default_recipe(model, jets),
            )
            jobs = [
                Job(tagger, PEER_JETS, size, replace(recipe, batch_size=size))
                for size in ((recipe.batch_size,) if model in MODERN_MODELS else (128, 1000))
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
