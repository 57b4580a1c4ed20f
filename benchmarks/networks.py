"""Training and scoring of the networks, beside PyTorch with the same weights, jets and batches."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np

import jaxtag
from benchmarks.harness import Case, Contender, Work, mostly_close
from benchmarks.inputs import fat_jets, flow_jets
from jaxtag.inputs import ImageInputs, ParticleImageInputs, SequenceInputs, SetInputs
from jaxtag.models import FCN, GRU, PFN, ConvNet, Step, Transformer, variables
from jaxtag.training import Examples, Recipe, predict
from jaxtag.training.epoch import Learner, State, initial_state, train_on
from jaxtag.training.sharding import all_devices

CHECKED_BATCHES, CHECKED_JETS, GRADIENT_TOLERANCE = 3, 64, 2e-3


class Job(NamedTuple):
    tagger: jaxtag.Tagger
    jets: int
    batch_size: int
    own_recipe: Recipe | None = None

    def data(self) -> jaxtag.Labelled:
        return (flow_jets if self.tagger.inputs.needs_types else fat_jets)(self.jets)

    def recipe(self) -> Recipe:
        return self.own_recipe or Recipe(
            batch_size=self.batch_size,
            learning_rate=0.003,
            weight_decay=0,
            max_gradient_norm=None,
            schedule="constant",
        )

    def start(self) -> tuple[Learner, Examples, State]:
        jets, labels = self.data()
        examples = Examples(self.tagger.inputs.encode(jets), labels)
        learner = Learner(
            self.tagger.model, self.tagger.inputs, self.recipe(), self.jets, all_devices()
        )
        one_jet = jax.tree.map(lambda x: x[:1], examples.inputs)
        state = initial_state(learner, jax.random.key(0)[None], one_jet)
        # With biases of exactly 0, blank pixels lie on ReLU's kink, where any slope is as right as another.
        params = jax.tree.map(lambda x: x + 0.01 * (x.ndim == 2), state.params)
        return learner, examples, state._replace(params=params)

    def first_weights(self) -> dict[str, Any]:
        return jax.tree.map(lambda x: np.array(x[0]), self.start()[2].weights())

    def order(self) -> np.ndarray:
        return np.array(jax.random.permutation(jax.random.key(1), self.jets))


def _our_training(job: Job) -> Work:
    learner, examples, state = job.start()
    examples, key = jax.device_put(examples), jax.random.key(1)[None]

    def epoch() -> list[float]:
        nonlocal state
        state, loss = train_on(learner, state, key, examples)
        return [float(loss[0]) / job.jets]

    return epoch


def _our_scoring(job: Job) -> Work:
    return partial(
        predict, job.tagger.model, job.first_weights(), job.start()[1].inputs, job.tagger.inputs
    )


def _torch(work: str, job: Job, **settings: Any) -> Work:
    from benchmarks.torch_twin import Twin

    jets, labels = job.data()
    twin = Twin(job.tagger.model, job.first_weights(), job.tagger.inputs(jets), **settings)
    return (
        twin.training(labels, job.order(), job.recipe())
        if work == "training"
        else twin.scoring(job.batch_size)
    )


def _check_gradients(tagger: jaxtag.Tagger) -> None:
    """Ours, loaded into a second twin as if they were weights, line up with the first twin's."""
    from benchmarks.torch_twin import Twin

    job = Job(tagger, CHECKED_BATCHES * CHECKED_JETS, CHECKED_JETS)
    (jets, labels), weights = job.data(), job.first_weights()
    inputs, step = tagger.inputs(jets), Step(jax.numpy.arange(CHECKED_JETS), jax.random.key(0))

    @jax.jit
    @jax.grad
    def gradient(weights: Any, x: np.ndarray, labels: Any) -> Any:
        logits, _ = tagger.model.apply(variables(weights), x, step, mutable=["batch_stats"])
        return job.recipe().losses(logits, labels).mean()

    def error(x: np.ndarray, labels: np.ndarray) -> float:
        with jax.default_matmul_precision("highest"):
            ours = Twin(tagger.model, jax.device_get(gradient(weights, x, labels)), x).parameters()
        # In float32, PyTorch's FCN is further from its own float64 gradient than ours is.
        theirs = Twin(tagger.model, weights, x.astype(np.float64)).gradient(labels)
        return float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))

    # Now and then, rounding puts one node of one jet on the other side of ReLU's kink.
    errors = list(map(error, *(np.split(x, CHECKED_BATCHES) for x in (inputs, labels))))
    if not np.median(errors) < GRADIENT_TOLERANCE:
        raise AssertionError(f"the gradients differ from PyTorch's by {errors} of their norm")


@cache
def _operations(tagger: jaxtag.Tagger) -> float:
    """Of one jet's forward pass, done directly and without padding."""
    jets = Job(tagger, 600, 1).data().jets
    inputs = tagger.inputs(jets)
    shapes = jax.eval_shape(tagger.model.init, jax.random.key(0), inputs)
    _, found = jax.eval_shape(
        partial(tagger.model.apply, mutable="intermediates"),
        variables(shapes["params"] | {"batch_stats": shapes.get("batch_stats", {})}),
        inputs,
    )
    places = {
        name.removeprefix("after_"): np.prod(x.shape[2:])
        for name, (x,) in found["intermediates"].items()
        if name.startswith("after_")
    }
    counts = np.count_nonzero(jets.pt, axis=1)
    places |= {
        name: counts.mean()
        for name, x in shapes["params"].items()
        if not isinstance(x, dict) and "conv" not in name
    }
    places |= dict.fromkeys(("pairs", "pair_logits"), pairs := (counts**2).mean())
    attention = (
        4 * pairs * np.prod(shapes["params"]["mix"].shape[:2]) if "mix" in shapes["params"] else 0
    )
    return attention + float(
        sum(
            2 * x.size * places.get(name, 1)
            for name, layer in shapes["params"].items()
            for x in jax.tree.leaves(layer)
            if x.ndim > 1
        )
    )


def torch_peers(work: str, jobs: list[Job], *, compiled: bool = True) -> list[Contender]:
    """``torch.compile`` does not take PyTorch's GRU, whose two forms are packed and trimmed instead."""
    modes: dict[str, dict[str, Any]] = {"PyTorch eager": {}}
    if isinstance(jobs[0].tagger.model, GRU):
        modes = {"PyTorch, packed": {}, "PyTorch, trimmed": {"packed": False}}
    elif compiled:
        modes["torch.compile"] = {"compiled": True}
    return [
        Contender(mode, partial(_torch, work, job, **settings), "torch")
        for job in jobs
        for mode, settings in modes.items()
    ]


def network_cases(
    name: str,
    tagger: jaxtag.Tagger,
    jets: int,
    *,
    compiled: bool = True,
    batch_sizes: tuple[int, ...] = (128, 1000),
    loss_tolerance: float = 1e-3,
) -> Iterator[Case]:
    peers = partial(torch_peers, compiled=compiled)
    # The mean loss of the first epoch checks the outputs and the optimiser.
    for size in batch_sizes:
        job = Job(tagger, max(jets // size, 2) * size, size)
        ours = Contender("jaxtag", partial(_our_training, job))
        yield Case(
            f"{name} training, batch {size}",
            job.jets,
            ours,
            peers("training", [job]),
            mostly_close(loss_tolerance, 0),
            operations=3 * _operations(tagger),
            before=Contender("gradients", partial(_check_gradients, tagger), "torch")
            if size == batch_sizes[0]
            else None,
        )
    jobs = [Job(tagger, jets, size) for size in batch_sizes]
    ours = Contender("jaxtag", partial(_our_scoring, jobs[0]))
    yield Case(
        f"{name} scoring",
        jets,
        ours,
        peers("scoring", jobs),
        mostly_close(1e-3, 0),
        operations=_operations(tagger),
    )


def cases() -> Iterator[Case]:
    # In twice the steps, weights that differ by 1e-6 come to losses that differ by 1e-3, also within PyTorch.
    convnet = jaxtag.Tagger(ImageInputs(), ConvNet())
    yield from network_cases("ConvNet", convnet, 2048, loss_tolerance=1e-4)
    yield from network_cases("FCN", jaxtag.Tagger(ParticleImageInputs(), FCN()), 1000)
    # Without dropout, so that both sides do the same sums.
    yield from network_cases("GRU", jaxtag.Tagger(SequenceInputs(), GRU(dropout=0.0)), 1000)
    towers = SetInputs(types=False)
    yield from network_cases("PFN", jaxtag.Tagger(towers, PFN()), 8000)
    yield from network_cases("Transformer", jaxtag.Tagger(towers, Transformer()), 2000)
