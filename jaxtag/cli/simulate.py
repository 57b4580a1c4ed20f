"""Simulate jets with Pythia 8 and a fast detector."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxtag._utils.errors import JaxtagError
from jaxtag.cli.output import add_output_argument, new_output, prepare_output
from jaxtag.scripting.hosts import add_worker_arguments, parse_share, simulate_with
from jaxtag.simulation import (
    SAMPLES,
    SPLITS,
    Calorimeter,
    GenerationCuts,
    Match,
    PtWindow,
    Sample,
    Selection,
)
from jaxtag.simulation.detectors import DETECTORS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sample",
        nargs="?",
        choices=SAMPLES,
        metavar="SAMPLE",
        help="any of %(choices)s; or none, for your own process from --pythia or --lhe",
    )
    add(
        "--pt",
        metavar="LOW-HIGH",
        help="the jets' window, or a quark/gluon bin, in GeV; the benchmark sets have their own",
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
    _add_part_arguments(parser)


def _add_part_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the process").add_argument
    add("--pythia", type=Path, metavar="FILE", help="Pythia's settings, alone or after a sample's")
    add("--lhe", type=Path, metavar="FILE", help="the hard process, as .lhe or .lhe.gz")
    add("--mass", type=float, metavar="GEV", help="of a sample's top, W, Z or Higgs boson")
    add("--decay", metavar="NAME", help="its decay, such as bb, cc, gg, 4q or lvqq for higgs")
    add(
        "--pileup",
        type=float,
        default=0,
        metavar="N",
        help="mean minimum-bias collisions per event",
    )

    add = parser.add_argument_group(
        "the detector and the jets", "Each replaces a sample's own."
    ).add_argument
    add("--detector", choices=DETECTORS, type=str.lower)
    add("--radius", type=float, metavar="R", help="of the anti-kT jets")
    add("--max-eta", type=float, metavar="X", help="of the jets (default for your own process: 2)")
    add("--leading", type=int, metavar="N", help="keep only jets among an event's N hardest")
    add(
        "--match",
        type=int,
        metavar="PDG_ID",
        help="keep only jets that point at it or its antiparticle; 0 keeps all",
    )
    add("--contained", action="store_true", help="and that hold all of its visible decay products")
    add(
        "--label",
        type=int,
        metavar="N",
        help="default for your own process: 1 with --match, else 0",
    )
    add(
        "--min-tower-energy",
        type=float,
        metavar="GEV",
        help=f"the calorimeter's tower threshold (default: {Calorimeter.min_tower_energy})",
    )

    add = parser.add_argument_group("generation cuts", "Both are fractions of LOW.").add_argument
    add(
        "--parton-cut",
        type=float,
        metavar="X",
        help=f"the lowest pT of the hard process (default for fat jets: {GenerationCuts.parton})",
    )
    add(
        "--cone-cut",
        type=float,
        metavar="X",
        help=f"the early veto; 0 is off (default for fat jets: {GenerationCuts.cone})",
    )


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _sample(options: argparse.Namespace) -> Sample:
    sample = Sample(
        options.sample,
        PtWindow.parse(options.pt) if options.pt else None,  # type: ignore[arg-type]
        options.seed or 0,
        jets=options.radius,
        **{
            name: getattr(options, name)
            for name in ("detector", "mass", "decay", "match", "pileup", "pythia", "lhe", "label")
        },
    )
    # The other options each change one setting of a part that is in force.
    parts = sample.parts
    if options.min_tower_energy is not None:
        if not isinstance(parts.detector, Calorimeter):
            raise JaxtagError("--min-tower-energy applies only to the detector calorimeter")
        sample = replace(sample, detector=Calorimeter(min_tower_energy=options.min_tower_energy))
    if cuts := _given(max_eta=options.max_eta, leading=options.leading):
        own = parts.selection if isinstance(parts.selection, Selection) else Selection()
        sample = replace(sample, selection=replace(own, **cuts))
    if options.contained:
        sample = replace(sample, match=replace(parts.match or Match(None), contained=True))
    if cuts := _given(parton=options.parton_cut, cone=options.cone_cut):
        if sample.parts.cuts is None and "parton" not in cuts:
            raise JaxtagError(
                f"--cone-cut needs a --parton-cut here, since {sample.name} jets have no cuts"
            )
        sample = replace(sample, cuts=replace(sample.parts.cuts or GenerationCuts(cone=0), **cuts))
    return sample


def run(options: argparse.Namespace) -> None:
    from jaxtag.data import write_jets
    from jaxtag.simulation.cache import MAX_JETS, Request
    from jaxtag.simulation.shards import join_tables
    from jaxtag.simulation.written import files_with_same_jets, record_file

    sample = _sample(options)
    if options.jets is None and not options.lhe:
        raise JaxtagError("say how many jets to simulate, with --jets N")
    whole_file = options.jets is None and options.split is None
    splits = SPLITS if whole_file else (options.split or SPLITS[0],)
    output = prepare_output(options.output, inputs=[x for x in (options.lhe, options.pythia) if x])
    index, count = share = parse_share(options.shard or "0/1")
    jets = MAX_JETS if options.jets is None else (options.jets + count - 1 - index) // count
    requests = [Request(sample, jets, split, share) for split in splits]
    if ignored := sample.commands.ignored:
        print(
            f"{options.pythia}: --jets and --seed steer the run, so jaxtag ignores {', '.join(ignored)}"
        )
    if earlier := files_with_same_jets(requests):
        is_chosen = (options.seed, options.split, options.shard) != (None, None, None)
        _confirm_repeat(earlier[0], sample, is_deliberate=is_chosen or output.resolve() in earlier)
    table, *others = tables = simulate_with(options, requests)
    if others:
        counts = {
            key: sum(x.provenance[key] for x in tables) for key in ("lhe_events", "rejected_events")
        }
        table = join_tables(tables, sample.describe() | counts)
    if options.lhe and options.jets and len(table) < jets:
        print(
            f"The {splits[0]} split of {options.lhe} has no more jets; without --jets, all splits are used"
        )
    with new_output(output) as new:
        write_jets(new, table)
    record_file(output, requests, tables)
    print(f"Wrote {len(table):,} jets to {output}")
    if not options.sample and isinstance(selection := sample.parts.selection, Selection):
        print(f"They have |η| < {selection.max_eta:g}, and the label {sample.parts.label}.")
    if not whole_file:
        print(
            f"They are from the {splits[0]} split of seed {sample.seed}, which always gives the same jets: "
            f"for others, choose another --split{' or --seed' * (not options.lhe)}."
        )


def _confirm_repeat(earlier: Path, sample: Sample, *, is_deliberate: bool) -> None:
    """At a terminal this asks. A script cannot answer, and may well want a larger sample of the same jets."""
    advice = "add --split test or another --seed"
    if sample.lhe:  # another seed would only shower the same events again
        advice = "write one file with --split train, and one with --split test"
    print(
        f"WARNING: this repeats the {'events' if sample.lhe else 'jets'} of {earlier}, so neither file can test "
        f"a tagger trained on the other. For independent jets, {advice}.",
        flush=True,
    )
    if is_deliberate or not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        return
    print("Write the same jets again? [y/N] ", end="", flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise JaxtagError(f"nothing was written: {advice}")
