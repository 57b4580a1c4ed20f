"""Training and scoring of the networks, beside PyTorch with the same weights, jets and batches."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from queue import Queue
from threading import Thread
from typing import Any, NamedTuple

import jax
import numpy as np

import jaxtag
from benchmarks.harness import Case, Contender, Work, mostly_close
from benchmarks.inputs import fat_jets, flow_jets, jets_of_50
from jaxtag.inputs import (
    ImageInputs,
    MomentumInputs,
    ParticleImageInputs,
    SequenceInputs,
    SetInputs,
)
from jaxtag.layers import fused
from jaxtag.models import FCN, GRU, PFN, ConvNet, SubjetNet, Transformer, variables
from jaxtag.training import Recipe
from jaxtag.training.epoch import initial_state, train_on
from jaxtag.training.learner import Examples, Learner, State, in_groups
from jaxtag.training.network import Network
from jaxtag.training.prediction import predict, probabilities
from jaxtag.training.sharding import all_devices

CHECKED_BATCHES, CHECKED_JETS, GRADIENT_TOLERANCE = 3, 64, 2e-3
EPOCHS, VALIDATION_JETS = 200, 100  # of the training whose first epochs are timed


class Job(NamedTuple):
    tagger: jaxtag.Tagger
    jets: int
    batch_size: int
    own_recipe: Recipe | None = None
    sample: Callable[..., jaxtag.Labelled] | None = None
    lowerings: bool = True
    through_fit: bool = False
    """Whether training is timed as epochs of `Tagger.fit`, with their validation."""
    precision: str = "float32"
    """Of training, on both sides."""

    def data(self, *, distinct: bool = False) -> jaxtag.Labelled:
        usual = flow_jets if self.tagger.inputs.needs_types else fat_jets
        return (self.sample or usual)(self.jets, distinct)

    def network(self) -> Network:
        return Network(self.tagger.model, self.tagger.inputs)

    def recipe(self) -> Recipe:
        return self.own_recipe or Recipe(
            epochs=EPOCHS,
            batch_size=self.batch_size,
            learning_rate=0.003,
            weight_decay=0,
            max_gradient_norm=None,
            schedule="constant",
            precision=self.precision,
        )

    def start(self) -> tuple[Learner, Examples, State]:
        jets, labels = self.data()
        examples = Examples(self.tagger.inputs.encode(jets), labels)
        learner = Learner(self.network(), self.recipe(), self.jets, all_devices())
        one_jet = jax.tree.map(lambda x: x[:1], examples.inputs)
        state = initial_state(learner, jax.random.key(0)[None], one_jet)
        # With biases of exactly 0, blank pixels lie on ReLU's kink, where any slope is as right as another.
        params = jax.tree.map(lambda x: x + 0.01 * (x.ndim == 2), state.params)
        return learner, examples, state._replace(params=params)

    def first_weights(self) -> dict[str, Any]:
        return jax.tree.map(lambda x: np.array(x[0]), self.start()[2].weights())

    def order(self) -> np.ndarray:
        return np.array(jax.random.permutation(jax.random.key(1), self.jets))


def our_training(job: Job) -> Work:
    learner, examples, state = job.start()
    with jaxtag.lowerings(job.lowerings):
        learner = in_groups(learner, state, examples)
    examples, key = jax.device_put(examples), jax.random.key(1)[None]

    def epoch() -> list[float]:
        nonlocal state
        with jaxtag.lowerings(job.lowerings):
            state, loss = train_on(learner, state, key, examples)
        return [float(loss[0]) / job.jets]

    return epoch


def our_fit(job: Job) -> Work:
    """Each call lets `Tagger.fit` do one more epoch."""
    data = job._replace(jets=job.jets + VALIDATION_JETS).data(distinct=True)
    splits = map(data.select, np.split(np.arange(len(data.jets)), [job.jets]))
    turns, losses = Queue[None](), Queue[float]()

    def wait(epoch: jaxtag.training.Epoch) -> None:
        losses.put(epoch.train_loss)
        turns.get()

    def train() -> None:
        turns.get()
        try:
            job.tagger.fit(*splits, recipe=job.recipe(), balance=False, callback=wait)
        finally:
            losses.put(np.nan)

    def epoch() -> list[float]:
        turns.put(None)
        if np.isnan(loss := losses.get()):
            raise AssertionError("the training has ended")
        return [loss]

    Thread(target=train, daemon=True).start()
    return epoch


def our_scoring(job: Job) -> Work:
    weights, encoded = job.first_weights(), job.start()[1].inputs
    if jaxtag.devices.platform() != "cpu":  # as PyTorch's are
        weights, encoded = jax.device_put((weights, encoded))

    def score() -> Any:
        with jaxtag.lowerings(job.lowerings):
            return probabilities(predict(job.network(), weights, encoded))

    return score


def in_torch(work: str, job: Job, **settings: Any) -> Work:
    from benchmarks.torch_twin import Twin

    jets, labels = job.data()
    settings |= {"precision": job.precision} if work == "training" else {}
    twin = Twin(job.tagger.model, job.first_weights(), job.tagger.inputs(jets), **settings)
    return (
        twin.training(labels, job.order(), job.recipe())
        if work == "training"
        else twin.scoring(job.batch_size)
    )


def _check_gradients(job: Job) -> None:
    """Ours, loaded into a second twin as if they were weights, line up with the first twin's."""
    from benchmarks.torch_twin import Twin

    job, tagger = job._replace(jets=CHECKED_BATCHES * CHECKED_JETS), job.tagger
    (jets, labels), weights = job.data(), job.first_weights()
    inputs = tagger.inputs(jets)

    @jax.jit
    @jax.grad
    def gradient(weights: Any, x: np.ndarray, labels: Any) -> Any:
        logits, _ = fused(tagger.model.apply)(
            variables(weights), x, training=True, mutable=["batch_stats"]
        )
        return job.recipe().losses(logits, labels).mean()

    def error(x: np.ndarray, labels: np.ndarray) -> float:
        with jax.default_matmul_precision("highest"), jaxtag.lowerings(job.lowerings):
            ours = Twin(tagger.model, jax.device_get(gradient(weights, x, labels)), x).parameters()
        # In float32, PyTorch's FCN is further from its own float64 gradient than ours is.
        theirs = Twin(tagger.model, weights, x.astype(np.float64)).gradient(labels)
        return float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))

    # Now and then, rounding puts one node of one jet on the other side of ReLU's kink.
    errors = list(map(error, *(np.split(x, CHECKED_BATCHES) for x in (inputs, labels))))
    if not np.median(errors) < GRADIENT_TOLERANCE:
        raise AssertionError(f"the gradients differ from PyTorch's by {errors} of their norm")


def _products(jaxpr: Any) -> float:
    """The floating-point operations of a jaxpr's matrix products and convolutions."""
    total = 0.0
    for equation in jaxpr.eqns:
        shapes, settings = (
            [x.aval.shape for x in (*equation.invars, *equation.outvars)],
            equation.params,
        )
        if equation.primitive.name == "dot_general":
            total += (
                2
                * math.prod(shapes[2])
                * math.prod(shapes[0][x] for x in settings["dimension_numbers"][0][0])
            )
        elif equation.primitive.name == "conv_general_dilated":
            total += 2 * math.prod(shapes[2]) * math.prod(shapes[1][:-1])
        total += settings.get("length", 1) * sum(
            _products(x) for x in settings.values() if hasattr(x, "eqns")
        )
    return total


def operations_by_slots(tagger: jaxtag.Tagger, jets: jaxtag.Jets) -> np.poly1d:
    """Of one jet's forward pass, done directly, as a function of its number of slots."""
    model, x = tagger.model, tagger.inputs(jets[:1])
    weights = jax.eval_shape(model.init, jax.random.key(0), x)
    with jaxtag.lowerings(False):
        if not isinstance(tagger.inputs, SetInputs | SequenceInputs):
            return np.poly1d([_products(jax.make_jaxpr(model.apply)(weights, x))])
        slots = (10, 20, 30)  # three points fix the parabola
        counts = [_products(jax.make_jaxpr(model.apply)(weights, x[:, :n])) for n in slots]
    return np.poly1d(np.polyfit(slots, counts, 2))


@cache
def _operations(job: Job) -> float:
    """Of an average jet, without padding."""
    jets = job._replace(jets=600).data().jets
    return operations_by_slots(job.tagger, jets)(np.count_nonzero(jets.pt, axis=1)).mean()


def torch_peers(work: str, jobs: list[Job], *, compiled: bool = True) -> list[Contender]:
    """``torch.compile`` does not take PyTorch's GRU, whose two forms are packed and trimmed instead."""
    modes: dict[str, dict[str, Any]] = {"PyTorch eager": {}}
    if isinstance(jobs[0].tagger.model, GRU):
        modes = {"PyTorch, packed": {}, "PyTorch, trimmed": {"packed": False}}
    elif compiled:
        modes["torch.compile"] = {"compiled": True}
    return [
        Contender(mode, partial(in_torch, work, job, **settings), "torch")
        for job in jobs
        for mode, settings in modes.items()
    ]


def network_cases(
    name: str,
    work: Job,
    *,
    compiled: bool = True,
    batch_sizes: tuple[int, ...] = (128, 1000),
    loss_tolerance: float = 1e-3,
    scored_jets: int = 0,
) -> Iterator[Case]:
    peers = partial(torch_peers, compiled=compiled)
    # The mean loss of the first epoch checks the outputs and the optimiser, where the starting weights are shared.
    for size in batch_sizes:
        job = work._replace(jets=max(work.jets // size, 2) * size, batch_size=size)
        ours = Contender("jaxtag", partial(our_fit if job.through_fit else our_training, job))
        yield Case(
            f"{name} training, batch {size}",
            job.jets,
            ours,
            peers("training", [job]),
            None if job.through_fit else mostly_close(loss_tolerance, 0),
            operations=3 * _operations(work),
            before=Contender("gradients", partial(_check_gradients, job), "torch")
            if size == batch_sizes[0]
            else None,
        )
    jobs = [work._replace(batch_size=size) for size in batch_sizes]
    ours = Contender(
        "jaxtag",
        partial(our_scoring, work._replace(jets=scored_jets or work.jets)),
        items=scored_jets,
    )
    yield Case(
        f"{name} scoring",
        work.jets,
        ours,
        peers("scoring", jobs),
        mostly_close(1e-3, 0),
        operations=_operations(work),
    )


def cases() -> Iterator[Case]:
    def job(inputs: jaxtag.inputs.Inputs, model: Any, jets: int, **settings: Any) -> Job:
        return Job(jaxtag.Tagger(inputs, model), jets, 128, **settings)

    # In twice the steps, weights that differ by 1e-6 come to losses that differ by 1e-3, also within PyTorch.
    yield from network_cases("ConvNet", job(ImageInputs(), ConvNet(), 2048), loss_tolerance=1e-4)
    yield from network_cases("FCN", job(ParticleImageInputs(), FCN(), 1000))
    # Without dropout, so that both sides do the same sums.
    yield from network_cases("GRU", job(SequenceInputs(), GRU(dropout=0.0), 1000))
    towers, momenta = SetInputs(types=False), MomentumInputs(types=False)
    for name, inputs, model, jets in (
        ("PFN", towers, PFN(), 8000),
        ("Transformer", towers, Transformer(), 2000),
        ("Subjet network", momenta, SubjetNet(), 2000),
    ):
        yield from network_cases(name, job(inputs, model, jets))
        larger = job(inputs, model, jets, sample=jets_of_50)
        yield from network_cases(f"{name}, jets of 50,", larger, batch_sizes=(128,))
