"""Do the early vetoes sculpt the jets? Simulate just the events that they drop, and count the jets that are lost."""

import argparse

import loky
import numpy as np

from jaxtag.data import JetTable
from jaxtag.scripting import print_table
from jaxtag.simulation import SAMPLES, PtWindow, Sample
from jaxtag.simulation.shards import Shard
from jaxtag.simulation.veto import RESONANCE_SHOWER, EarlyVeto
from jaxtag.simulation.worker import simulate_shard

FULL_SHARDS = 100  # from this one on, shards have their full size


def one_side(sample: Sample, index: int, *, keeps_passing: bool) -> tuple[JetTable, int]:
    """The jets of a shard of events that pass the cones, or that fail them; and how many events were judged."""

    class OneSide(EarlyVeto):  # made in the worker, since Pythia's classes cannot be sent to it
        judged = 0

        def doVetoPT(self, position: int, event: object) -> bool:  # noqa: N802 (Pythia's name)
            if position == RESONANCE_SHOWER:
                return False
            self.judged += 1
            return super().doVetoPT(position, event) == keeps_passing

    hooks = OneSide(sample)
    shard = Shard(sample, "train" if keeps_passing else "test", index)
    return simulate_shard(shard, hooks), hooks.judged


def row(sample: Sample, shards: int, workers: loky.ProcessPoolExecutor) -> list[str]:
    from validation.comparison import observables

    jobs = [
        [
            workers.submit(one_side, sample, FULL_SHARDS + i, keeps_passing=side)
            for i in range(count)
        ]
        for side, count in ((True, 1), (False, shards))
    ]
    (kept, kept_of), (lost, lost_of) = (
        (JetTable.concatenate([x.result()[0] for x in side], {}), sum(x.result()[1] for x in side))
        for side in jobs
    )
    per_lost_jet = 1 / lost_of / (len(kept) / kept_of + len(lost) / lost_of)
    cells = [
        sample.name,
        f"{1 - sample.parts.events_per_shard / kept_of:.0%}",
        f"{len(lost)} in {shards * sample.parts.events_per_shard:,}",
        f"{100 * per_lost_jet * len(lost):.2f} ± {per_lost_jet * max(len(lost), 1) ** 0.5:.2%}",
    ]
    if not len(lost):
        return [*cells, ""]
    # Putting the lost jets back would move a mean by the sum of their distances from it.
    usual, missing = (observables(x.to_jets(), sample.parts.jets.radius) for x in (kept, lost))
    shifts = {
        name: -per_lost_jet * np.sum(missing[name] / x.mean() - 1) for name, x in usual.items()
    }
    name = max(shifts, key=lambda name: abs(shifts[name]))
    return [*cells, f"{shifts[name]:+.2%} ({name})"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    references = [name for name in SAMPLES if name.endswith("reference")]
    parser.add_argument("samples", nargs="*", default=references, metavar="SAMPLE")
    parser.add_argument("--pt", type=PtWindow.parse)
    parser.add_argument("--shards", default=2, type=int, help="of vetoed events")
    parser.add_argument("--seed", default=1, type=int)
    options = parser.parse_args()
    with loky.ProcessPoolExecutor() as workers:
        rows = [
            row(Sample(name, options.pt, options.seed), options.shards, workers)
            for name in options.samples
        ]
    headings = ["Sample", "Events vetoed", "Jets in those", "Jets lost", "Largest shift of a mean"]
    print_table([headings, *rows])


if __name__ == "__main__":
    main()
