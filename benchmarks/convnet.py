"""ConvNet training and scoring, beside PyTorch with the same weights, images and batches."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

import jaxtag
from benchmarks.harness import Case, Contender, Work, mostly_close
from benchmarks.inputs import fat_jets
from jaxtag.models import ConvNet
from jaxtag.training import Examples, Recipe, predict
from jaxtag.training.epoch import initial_state, run_epoch

JETS = 8_000


def _whole_batches(batch_size: int) -> int:
    return JETS // batch_size * batch_size


def _setup(batch_size: int) -> tuple[Recipe, Examples, Any]:
    jets, labels = fat_jets(_whole_batches(batch_size))
    recipe = Recipe(
        batch_size=batch_size,
        learning_rate=0.003,
        weight_decay=0,
        max_gradient_norm=None,
        schedule="constant",
    )
    examples = Examples(jaxtag.inputs.ImageInputs()(jets), labels)  # type: ignore[arg-type]
    return recipe, examples, initial_state(ConvNet(), recipe, jax.random.key(0), examples)


def _our_training(batch_size: int) -> Work:
    recipe, examples, state = _setup(batch_size)
    train = jax.device_put(examples)
    one_jet = jax.tree.map(lambda x: x[:1], train)

    def epoch() -> list[float]:
        nonlocal state
        state, loss, _ = run_epoch(ConvNet(), recipe, state, jax.random.key(1), train, one_jet)
        return [float(loss)]

    return epoch


def _our_scoring() -> Work:
    _, examples, state = _setup(1000)
    return partial(predict, ConvNet(), state.params, examples.inputs)


def _torch_setup(batch_size: int, compiled: bool) -> tuple[Recipe, Any, Any, Any]:
    import torch
    from torch import nn

    recipe, examples, state = _setup(batch_size)
    params = jax.tree.map(lambda x: torch.tensor(np.array(x)), state.params)

    def layer(name: str) -> Any:
        kernel, bias = params[name]["kernel"], params[name]["bias"]
        if kernel.ndim == 4:
            module = nn.Conv2d(kernel.shape[2], kernel.shape[3], kernel.shape[0], padding=1)
            module.load_state_dict({"weight": kernel.permute(3, 2, 0, 1), "bias": bias})
            return nn.Sequential(module, nn.ReLU(inplace=True))
        dense = nn.Linear(*kernel.shape)
        dense.load_state_dict({"weight": kernel.T, "bias": bias})
        return dense if name == "output" else nn.Sequential(dense, nn.ReLU(inplace=True))

    device = "cuda" if torch.cuda.is_available() else "cpu"
    # JAX's default on a GPU is TF32 too.
    torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True
    model: Any = nn.Sequential(
        *map(layer, ("conv_0_0", "conv_0_1")),
        nn.MaxPool2d(2),
        *map(layer, ("conv_1_0", "conv_1_1")),
        nn.Flatten(),
        *map(layer, ("dense_0", "dense_1", "dense_2", "output")),
    )
    model = model.to(device, memory_format=torch.channels_last)
    if compiled:
        model = torch.compile(model, mode="reduce-overhead" if device == "cuda" else None)
    images = torch.tensor(examples.inputs[:, None]).to(device, memory_format=torch.channels_last)
    return recipe, model, images, torch.tensor(examples.labels).long().to(device)


def _torch_training(batch_size: int, compiled: bool) -> Work:
    import torch

    recipe, model, images, labels = _torch_setup(batch_size, compiled)
    optimiser = torch.optim.SGD(
        model.parameters(), recipe.learning_rate, recipe.momentum, nesterov=True, fused=True
    )
    order = torch.tensor(np.array(jax.random.permutation(jax.random.key(1), len(images)))).to(
        images.device
    )

    def epoch() -> list[float]:
        losses = []
        for rows in order.split(batch_size):
            optimiser.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(images[rows]), labels[rows])
            loss.backward()
            optimiser.step()
            losses.append(loss.detach())
        return [torch.stack(losses).mean().item()]

    return epoch


def _torch_scoring(batch_size: int, compiled: bool) -> Work:
    import torch

    _, model, images, _ = _torch_setup(1000, compiled)

    @torch.inference_mode()
    def score() -> Any:
        return (
            torch.cat([model(batch).softmax(1)[:, 1] for batch in images.split(batch_size)])
            .cpu()
            .numpy()
        )

    return score


def cases() -> Iterator[Case]:
    def peers(prepare: Any, batch_size: int) -> list[Contender]:
        modes = {"PyTorch eager": False, "torch.compile": True}
        return [
            Contender(name, partial(prepare, batch_size, compiled), "torch")
            for name, compiled in modes.items()
        ]

    # The mean loss of the first epoch checks the outputs, the gradients and the optimiser at once.
    for batch_size in (128, 1000):
        ours = Contender("jaxtag", partial(_our_training, batch_size))
        yield Case(
            f"ConvNet training, batch {batch_size}",
            _whole_batches(batch_size),
            ours,
            peers(_torch_training, batch_size),
            mostly_close(1e-3, 0),
        )
    scorers = peers(_torch_scoring, 128) + peers(_torch_scoring, 1000)
    yield Case(
        "ConvNet scoring", JETS, Contender("jaxtag", _our_scoring), scorers, mostly_close(1e-3, 0)
    )
