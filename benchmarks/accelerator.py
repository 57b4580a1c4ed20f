"""On a GPU or a TPU: every network and kernel, checked against the CPU's answers and timed beside its peers.

The jets are on the device beforehand, for PyTorch too. Training is in TF32 on both sides, and scoring in float32.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.flatten_util import ravel_pytree

import jaxtag
from benchmarks.harness import Case, Contender, Work, mostly_close
from benchmarks.inputs import fat_jets, jets_of_50, particle_jets
from benchmarks.networks import Job, in_torch, our_scoring, our_training
from jaxtag import inputs, models
from jaxtag.inputs.features import SOFTDROP
from jaxtag.inputs.slots import with_slots
from jaxtag.layers import Step
from jaxtag.training.learner import gradient_of

STEPS, SCORED_JETS, SCORING_BATCH, KERNEL_JETS, RADIUS = 24, 65_536, 4096, 32_768, 1.5
CHECKED_JETS = 256
GRADIENT_TOLERANCE = 5e-3  # rounding puts a few nodes on the other side of ReLU's kink
LOSS_TOLERANCE = 2e-2  # of an epoch in TF32, whose rounding grows from step to step

NETWORKS = {  # the inputs, the model, the batch size, and the jets
    "Subjet network": (inputs.MomentumInputs(types=False), models.SubjetNet(), 512, jets_of_50),
    "Transformer": (inputs.SetInputs(types=False), models.Transformer(), 512, jets_of_50),
    "PFN": (inputs.SetInputs(types=False), models.PFN(), 1024, jets_of_50),
    "ConvNet": (inputs.ImageInputs(), models.ConvNet(), 1000, None),
    "FCN": (inputs.ParticleImageInputs(), models.FCN(), 1000, None),
    "GRU": (inputs.SequenceInputs(), models.GRU(dropout=0.0), 1000, None),
}


def _on_both(work: Callable[..., Any], *arguments: Any) -> tuple[Any, Any]:
    """The device's result, and that of the portable definitions on the CPU."""
    arguments = jax.device_get(arguments)
    found = jax.device_get(jax.jit(work)(*arguments))
    with jax.default_device(jax.devices("cpu")[0]), jaxtag.lowerings(False):
        return found, jax.device_get(jax.jit(work)(*arguments))


def _check_network(name: str, job: Job) -> None:
    """The loss and its gradient, in float32."""
    job = job._replace(jets=CHECKED_JETS // 4, precision="float32")
    learner, examples, state = job.start()

    def gradient(state: Any, examples: Any) -> Any:
        step = Step(jax.numpy.arange(job.jets), jax.numpy.ones(job.jets, bool), jax.random.key(0))
        state = jax.tree.map(lambda x: x[0], state)
        return ravel_pytree(gradient_of(learner, state, examples, step)[:2])[0]

    found, expected = _on_both(gradient, state, examples)
    errors = [
        np.linalg.norm((found - expected)[x]) / np.linalg.norm(expected[x]) for x in (0, np.s_[1:])
    ]
    if not (errors[0] < 1e-4 and errors[1] < GRADIENT_TOLERANCE):
        raise AssertionError(f"{name}: the loss and its gradient differ from the CPU's by {errors}")


def _peers(work: str, job: Job) -> list[Contender]:
    """A CUDA graph needs fixed shapes. ``torch.compile`` does not take PyTorch's GRU."""
    is_gru = isinstance(job.tagger.model, models.GRU)
    modes: dict[str, dict[str, Any]] = {"PyTorch eager": {}}
    if work == "training":
        name = "CUDA graph" if is_gru else "torch.compile, CUDA graph"
        modes[name] = {"compiled": not is_gru, "graph": (1.0,)}
    elif not is_gru:
        modes["torch.compile"] = {"compiled": True}
    if jaxtag.devices.platform() != "gpu":
        return []
    return [
        Contender(mode, partial(in_torch, work, job, **settings), "torch", fresh=False)
        for mode, settings in modes.items()
    ]


def _network_cases() -> Iterator[Case]:
    scoring = []
    for name, (own_inputs, model, batch, sample) in NETWORKS.items():
        tagger = jaxtag.Tagger(own_inputs, model)
        job = Job(tagger, STEPS * batch, batch, sample=sample, precision="tensorfloat32")
        yield Case(
            f"{name} training, batch {batch}",
            job.jets,
            Contender("jaxtag", partial(our_training, job), fresh=False),
            _peers("training", job),
            mostly_close(LOSS_TOLERANCE, 0),
            before=Contender("check", partial(_check_network, name, job)),
        )
        # PyTorch's set networks sort what they get by size, so they get all the jets at once.
        job = job._replace(jets=SCORED_JETS, batch_size=SCORED_JETS if sample else SCORING_BATCH)
        ours = Contender("jaxtag", partial(our_scoring, job), fresh=False)
        scoring.append(
            Case(f"{name} scoring", job.jets, ours, _peers("scoring", job), mostly_close(1e-3, 0))
        )
    yield from scoring


def _clustering(jets: jaxtag.Jets) -> Any:
    return jaxtag.clustering.inclusive_jets(jets, "ca", RADIUS, leading=1).pt


def _top_tagger(jets: jaxtag.Jets) -> Any:
    return jaxtag.substructure.heptoptagger(jets).m_rec


def kernel_jets(constituents: int, count: int) -> jaxtag.Jets:
    """Jets of 30 towers in all their slots; or jets of 100 to 200, cut to so many slots."""
    return (
        fat_jets(count).jets
        if constituents == 30
        else with_slots(particle_jets(count), constituents)
    )


def _kernel(work: Callable[[jaxtag.Jets], Any], constituents: int) -> Work:
    jets, program = jax.device_put(kernel_jets(constituents, KERNEL_JETS)), jax.jit(work)
    return lambda: program(jets).block_until_ready()


def _check_kernel(name: str, work: Callable[[jaxtag.Jets], Any], constituents: int) -> None:
    # A near-tie between two merges may fall either way.
    if not mostly_close(1e-3, 2e-3, 0.99)(*_on_both(work, kernel_jets(constituents, CHECKED_JETS))):
        raise AssertionError(f"{name}: the results differ from the CPU's")


KERNELS: dict[str, tuple[Any, int]] = {  # the work, and the jets' size
    "HEPTopTagger2, jets of 30": (_top_tagger, 30),
    "Six BDT inputs, jets of 30": (inputs.FeatureInputs(SOFTDROP, RADIUS).__call__, 30),
    "C/A clustering, jets of 64": (_clustering, 64),
    "C/A clustering, jets of 150": (_clustering, 200),
    "Full preprocessing, jets of 30": (jaxtag.images.preprocess, 30),
}


def _kernel_cases() -> Iterator[Case]:
    for name, kernel in KERNELS.items():
        ours = Contender("jaxtag", partial(_kernel, *kernel), fresh=False)
        check = Contender("check", partial(_check_kernel, name, *kernel))
        yield Case(name, KERNEL_JETS, ours, [], None, before=check)


def cases() -> Iterator[Case]:
    yield from _network_cases()
    yield from _kernel_cases()
