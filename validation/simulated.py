"""Labelled jets for the checks, from the cache or newly simulated."""

import argparse
from collections.abc import Sequence

import jaxtag
from jaxtag.scripting import simulate_with
from jaxtag.simulation import Request, Sample
from jaxtag.simulation.samples import Split


def labelled_jets(
    options: argparse.Namespace, samples: Sequence[Sample], per_class: int, split: Split
) -> jaxtag.Labelled:
    requests = [Request(sample, per_class, split) for sample in samples]
    return jaxtag.Labelled.from_tables(*simulate_with(options, requests))
