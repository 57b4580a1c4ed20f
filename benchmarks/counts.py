"""Compile every network's training step and every kernel for an A100, without one, and count. Nothing runs on a GPU."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from inspect import unwrap
from typing import Any
from unittest import mock

import jax
import numpy as np

import jaxtag
from benchmarks import absent_gpu
from benchmarks.accelerator import KERNELS, NETWORKS, kernel_jets
from benchmarks.inputs import fat_jets, flow_jets, jets_of_50
from benchmarks.networks import operations_by_slots
from jaxtag.inputs.slots import has_slots, with_slots
from jaxtag.scripting.running import Parser, print_table, run_command
from jaxtag.training.epoch import Place, Run, initial_state, take_steps
from jaxtag.training.learner import Examples, Learner
from jaxtag.training.network import Network
from jaxtag.training.size_groups import group_widths, jets_per_group

BATCH, SLOTS, KERNEL_JETS, TRAINING_JETS = 256, 160, 1024, 10_000_000
MODELS = {  # by the names of NETWORKS, those whose recipes are used
    "Subjet network": "subjet_net",
    "Transformer": "transformer",
    "PFN": "pfn",
    "ConvNet": "convnet",
    "FCN": "fcn",
    "GRU": "gru",
}
as_on_a_gpu = partial(mock.patch, "jaxtag.devices.platform", lambda: "gpu")


def _count(function: Callable[..., Any], *arguments: Any) -> tuple[absent_gpu.Launches, int]:
    with as_on_a_gpu():
        return absent_gpu.launches_and_bytes(function, *arguments)


def _training_step(name: str) -> tuple[absent_gpu.Launches, int]:
    """With the optimiser of its default recipe, and without size groups."""
    inputs, model, *_ = NETWORKS[name]
    jets, labels = (flow_jets if inputs.needs_types else fat_jets)(BATCH)
    encoded = inputs.encode(jets)
    examples = Examples(with_slots(encoded, SLOTS) if has_slots(encoded) else encoded, labels)
    recipe = jaxtag.default_recipe(MODELS[name], TRAINING_JETS)
    learner = Learner(Network(model, inputs), recipe, BATCH, absent_gpu.mesh())
    keys, rows = jax.random.split(jax.random.key(0), 1), jax.numpy.arange(BATCH)[None, None]
    with as_on_a_gpu():
        state = jax.eval_shape(partial(unwrap(initial_state), learner), keys, examples.inputs)
    run = Run(rows, rows >= 0, jax.tree.map(lambda x: x[rows], examples))
    place = Place(*map(np.int32, (0, 1, 1)))
    whole, size = _count(partial(take_steps, learner), state, keys, run, place)
    return whole.loops[0], size


def _loops(launches: absent_gpu.Launches) -> Iterator[int]:
    for turn in launches.loops:
        yield turn.kernels
        yield from _loops(turn)


def _padding(name: str) -> list[str]:
    """The products' arithmetic on jets of 50, over that without padding: at one width, then in size groups."""
    inputs, model, batch, _ = NETWORKS[name]
    jets, network = jets_of_50(1200).jets, Network(model, inputs)
    encoded, sizes = inputs.encode(jets), np.count_nonzero(jets.pt, axis=1)
    operations = operations_by_slots(jaxtag.Tagger(inputs, model), jets)

    def ratio(needed: np.ndarray, widths: tuple[int, ...]) -> str:
        slots = np.array(widths or [sizes.max()])
        return (
            f"{operations(slots[slots.searchsorted(needed)]).mean() / operations(sizes).mean():.2f}"
        )

    with as_on_a_gpu():
        batches = np.sort(np.random.default_rng(1).choice(sizes, (100, batch)))
        largest = batches[:, :: -jets_per_group(sizes.max())]
        training = ratio(largest, group_widths(network, encoded, TRAINING_JETS, batch))
        scoring = ratio(sizes, group_widths(network, encoded, TRAINING_JETS))
    return [name, ratio(sizes, ()), training, scoring]


def main() -> None:
    parser = Parser(prog="python -m benchmarks.counts", description=__doc__)
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="count only the rows whose name has this text"
    )
    only = parser.parse_args().only
    absent_gpu.mesh()
    programs = {f"{name} training": partial(_training_step, name) for name in NETWORKS} | {
        name: partial(_count, work, kernel_jets(size, KERNEL_JETS))
        for name, (work, size) in KERNELS.items()
    }
    rows = [["Program", "Kernels", "In a turn of each loop", "Temporary MB"]]
    for name in (name for name in programs if only in name):
        launches, size = programs[name]()
        loops = ", ".join(map(str, _loops(launches)))
        rows.append([name, str(launches.kernels), loops, f"{size / 1e6:,.0f}"])
        print(*rows[-1], sep=" | ", file=sys.stderr)
    print_table(rows)
    sets = (name for name, (*_, sample) in NETWORKS.items() if sample and only in name)
    print_table([["Arithmetic", "At one width", "Training", "Scoring"], *map(_padding, sets)])


if __name__ == "__main__":
    sys.exit(run_command(main))
