"""Simulate fat jets with Pythia 8 and a calorimeter."""

import argparse

from jaxtag.cli.output import add_output_argument, prepare_output, set_aside
from jaxtag.simulation.samples import (
    PROCESSES,
    SPLITS,
    Calorimeter,
    GenerationCuts,
    PtWindow,
    Sample,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sample", choices=PROCESSES)
    parser.add_argument("--pt", required=True, metavar="LOW-HIGH", help="the jet pT window in GeV")
    parser.add_argument("--jets", type=int, required=True, metavar="N")
    add_output_argument(parser, "jets.h5")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--split",
        choices=SPLITS,
        default="train",
        help="splits share no event (default: %(default)s)",
    )
    parser.add_argument("--workers", type=int, metavar="N", help="default: all cores")
    for flag, default, meaning in (
        ("--min-tower-energy", Calorimeter.min_tower_energy, "the tower threshold in GeV"),
        ("--parton-cut", GenerationCuts.parton, "the lowest parton pT, as a fraction of LOW"),
        ("--cone-cut", GenerationCuts.cone, "the early veto, as a fraction of LOW; 0 is off"),
    ):
        parser.add_argument(
            flag, type=float, default=default, metavar="X", help=f"{meaning} (default: {default})"
        )


def run(options: argparse.Namespace) -> None:
    from jaxtag.data import write_jets
    from jaxtag.progress import progress_bar
    from jaxtag.simulation import Request, simulate

    sample = Sample(
        options.sample,
        PtWindow.parse(options.pt),
        options.seed,
        Calorimeter(min_tower_energy=options.min_tower_energy),
        cuts=GenerationCuts(options.parton_cut, options.cone_cut),
    )
    output = prepare_output(options.output)
    with progress_bar("Simulating") as report:
        (table,) = simulate(
            [Request(sample, options.jets, options.split)], workers=options.workers, report=report
        )
    with set_aside(output):
        write_jets(output, table)
    print(f"Wrote {len(table):,} jets to {output}")
