"""Comparing taggers on the same labelled jets, in a run's folder."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxtag.data.columns import write_columns
from jaxtag.errors import JaxtagError
from jaxtag.files import PathLike
from jaxtag.labelled import Labelled, in_blocks
from jaxtag.progress import Report, silent
from jaxtag.report import RunFolder, Section, performance_section
from jaxtag.studies.kinematic_dependence import pt_section, sculpting_section
from jaxtag.substructure import features
from jaxtag.tagger import Tagger

COLUMNS = ("label", "weight", "pt", "m")


def evaluate(
    taggers: Mapping[str, Tagger],
    data: Labelled,
    folder: PathLike,
    *,
    notes: tuple[str, ...] = (),
    report: Report = silent,
) -> dict[str, Any]:
    """Write ``report.html``, ``metrics.json``, the figures and ``scores.npz``, and return the metrics."""
    if taken := set(taggers) & set(COLUMNS):
        raise JaxtagError(
            f"{taken.pop()!r} is the name of a column of the scores: give the tagger another"
        )
    blocks, unseen = [], dict.fromkeys(taggers, 0)
    for rows, jets in in_blocks(data.jets):
        blocks.append(features(jets, ("pt", "m"), radius=1.0))
        for name, tagger in taggers.items():
            blocks[-1][name], left_out = tagger.score_and_count(jets)
            unseen[name] += left_out.sum()
        report(int(rows[-1]) + 1, len(data.jets), "jets")
    table = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    table |= {"label": np.asarray(data.labels)} | (
        {} if data.weights is None else {"weight": np.asarray(data.weights)}
    )
    scores, labels, weights = (
        {name: table[name] for name in taggers},
        table["label"],
        table.get("weight"),
    )
    performance = performance_section(scores, labels, weights)
    performance.text.extend(
        [
            *notes,
            *(
                f"{count:,} constituents lie outside what {name} sees."
                for name, count in unseen.items()
                if count
            ),
        ]
    )

    # Only now that nothing can fail for the jets' sake is the folder made.
    settings = {
        "taggers": [[name, x.describe()] for name, x in taggers.items()],
        "jets": [zlib.crc32(np.ascontiguousarray(x).data) for x in table.values()],
    }
    run = RunFolder(folder, settings)
    write_columns(Path(run.path, "scores.npz"), table)
    sections: dict[str, Section] = {
        "performance": performance,
        "rejection_against_pt": pt_section(scores, labels, table["pt"], weights),
        "mass_sculpting": sculpting_section(scores, labels, table["m"], weights),
    }
    numbers = {name: run.section(name, lambda x=x: x)["numbers"] for name, x in sections.items()}  # type: ignore[misc]
    metrics = {"taggers": numbers.pop("performance"), "studies": numbers}
    run.write_report("Comparison of taggers", metrics)
    return metrics
