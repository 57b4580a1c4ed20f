"""Simulate jets with Pythia 8 and a fast detector."""

import argparse
import sys
from pathlib import Path

from jaxtag._utils.errors import JaxtagError
from jaxtag.cli.output import add_output_argument, new_output, prepare_output
from jaxtag.scripting.hosts import add_worker_arguments, parse_share, simulate_with
from jaxtag.simulation import (
    SPLITS,
    Calorimeter,
    GenerationCuts,
    PtWindow,
    QuarkGluonSample,
    Sample,
)

FAT_JET_OPTIONS = {
    "min_tower_energy": f"the tower threshold in GeV (default: {Calorimeter.min_tower_energy})",
    "parton_cut": f"the lowest parton pT, as a fraction of LOW (default: {GenerationCuts.parton})",
    "cone_cut": f"the early veto, as a fraction of LOW; 0 is off (default: {GenerationCuts.cone})",
    "mass": "of the top or W′ in GeV (default: 173)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sample", choices=[*Sample.processes, *QuarkGluonSample.processes])
    add(
        "--pt",
        required=True,
        metavar="LOW-HIGH",
        help="the fat jets' window, or a quark/gluon bin, in GeV",
    )
    add(
        "--jets",
        type=int,
        metavar="N",
        help="without it, --lhe gives the jets of all of its events",
    )
    add_output_argument(parser, "jets.h5")
    add(
        "--seed",
        type=int,
        metavar="N",
        help="the same seed and split give the same jets (default: 0)",
    )
    add("--split", choices=SPLITS, help="splits share no event (default: train)")
    add(
        "--shard",
        metavar="I/N",
        help="for batch systems: simulate only share I of N, counted from 0",
    )
    add_worker_arguments(parser)
    fat = parser.add_argument_group(f"for {', '.join(Sample.processes)}")
    for name, meaning in FAT_JET_OPTIONS.items():
        fat.add_argument(_flag(name), type=float, metavar="X", help=meaning)
    parser.add_argument_group("for the quark/gluon samples").add_argument(
        "--lhe", type=Path, metavar="FILE", help="the hard process, as .lhe or .lhe.gz"
    )


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _sample(options: argparse.Namespace) -> Sample | QuarkGluonSample:
    common = (options.sample, PtWindow.parse(options.pt), options.seed or 0)
    given = {
        name: x for name in (*FAT_JET_OPTIONS, "lhe") if (x := getattr(options, name)) is not None
    }
    is_fat = options.sample in Sample.processes
    if misplaced := [name for name in given if (name in FAT_JET_OPTIONS) != is_fat]:
        raise JaxtagError(f"{_flag(misplaced[0])} does not apply to {options.sample}")
    if not is_fat:
        return QuarkGluonSample(*common, lhe=options.lhe)
    return Sample(
        *common,
        Calorimeter(min_tower_energy=given.get("min_tower_energy", Calorimeter.min_tower_energy)),
        cuts=GenerationCuts(
            given.get("parton_cut", GenerationCuts.parton),
            given.get("cone_cut", GenerationCuts.cone),
        ),
        mass=options.mass,
    )


def run(options: argparse.Namespace) -> None:
    from jaxtag.data import JetTable, write_jets
    from jaxtag.simulation.cache import MAX_JETS, Request
    from jaxtag.simulation.written import files_with_same_jets, record_file

    sample = _sample(options)
    if options.jets is None and not options.lhe:
        raise JaxtagError("say how many jets to simulate, with --jets N")
    whole_file = options.jets is None and options.split is None
    splits = SPLITS if whole_file else (options.split or SPLITS[0],)
    output = prepare_output(options.output, inputs=[options.lhe] if options.lhe else [])
    index, count = share = parse_share(options.shard or "0/1")
    jets = MAX_JETS if options.jets is None else (options.jets + count - 1 - index) // count
    requests = [Request(sample, jets, split, share) for split in splits]
    if earlier := files_with_same_jets(requests):
        is_chosen = (options.seed, options.split, options.shard) != (None, None, None)
        _confirm_repeat(earlier[0], is_deliberate=is_chosen or output.resolve() in earlier)
    table, *others = tables = simulate_with(options, requests)
    if others:
        counts = {
            key: sum(x.provenance[key] for x in tables) for key in ("lhe_events", "rejected_events")
        }
        table = JetTable.concatenate(tables, sample.describe() | counts)
    if options.lhe and options.jets and len(table) < jets:
        print(
            f"The {splits[0]} split of {options.lhe} has no more jets; without --jets, all splits are used"
        )
    with new_output(output) as new:
        write_jets(new, table)
    record_file(output, sample, tables)
    print(f"Wrote {len(table):,} jets to {output}")
    if not whole_file:
        print(
            f"They are from the {splits[0]} split of seed {sample.seed}, which always gives the same jets: "
            "for others, choose another --split or --seed."
        )


def _confirm_repeat(earlier: Path, *, is_deliberate: bool) -> None:
    """At a terminal this asks. A script cannot answer, and may well want a larger sample of the same jets."""
    print(
        f"WARNING: this repeats the jets of {earlier}, so neither file can test a tagger trained on the other. "
        "For independent jets, add --split test or another --seed.",
        flush=True,
    )
    if is_deliberate or not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        return
    print("Write the same jets again? [y/N] ", end="", flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise JaxtagError("nothing was written: add --split test or a --seed")
