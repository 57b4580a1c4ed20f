"""PyTorch twins of jaxtag's networks, given its weights."""

from typing import Any

import jax
import numpy as np
import torch
from torch import nn

from benchmarks.harness import Work
from jaxtag.models import FCN, GRU, ConvNet
from jaxtag.ops.batch_norm import EPSILON
from jaxtag.training import Recipe

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = (
    True  # JAX's default on a GPU is TF32 too
)

Weights = dict[str, Any]


def _loaded(module: nn.Module, **values: Any) -> nn.Module:
    module.load_state_dict(values, strict=False)
    return module


def _dense(own: Weights) -> nn.Module:
    return _loaded(nn.Linear(*own["kernel"].shape), weight=own["kernel"].T, bias=own["bias"])


def _conv(kernel: Any, bias: Any = None, padding: int = 0) -> nn.Module:
    _, size, channels, features = kernel.shape
    module = nn.Conv2d(channels, features, size, padding=padding, bias=bias is not None)
    return _loaded(
        module, weight=kernel.permute(3, 2, 0, 1), **({} if bias is None else {"bias": bias})
    )


def _norm(kind: Any, weights: Weights, name: str) -> nn.Module:
    own, seen = weights[name], weights["batch_stats"][name]
    module = kind(len(own["scale"]), eps=EPSILON)
    return _loaded(
        module,
        weight=own["scale"],
        bias=own["bias"],
        running_mean=seen["mean"],
        running_var=seen["variance"],
    )


def _convnet(model: ConvNet, weights: Weights) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for block in range(model.blocks):
        layers += [nn.MaxPool2d(model.pool_size)] if block and model.pool_size else []
        for layer in range(model.layers_per_block):
            layers += [_conv(**weights[f"conv_{block}_{layer}"], padding=1), nn.ReLU(inplace=True)]
    layers.append(nn.Flatten())
    for layer in range(model.dense_layers):
        layers += [_dense(weights[f"dense_{layer}"]), nn.ReLU(inplace=True)]
    return [*layers, _dense(weights["output"])]


def _fcn(model: FCN, weights: Weights) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for block in range(len(model.channels)):
        layers += [
            _conv(weights[f"conv_{block}"]),
            _norm(nn.BatchNorm2d, weights, f"norm_{block}"),
            nn.ReLU(inplace=True),
        ]
    return [*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), _dense(weights["output"])]


class _FinalState(nn.Module):
    def __init__(self, weights: Weights, packed: bool) -> None:
        super().__init__()
        reset, update, recurrent, candidate = weights["bias"].chunk(4)
        self.packed = packed
        self.gru = _loaded(
            nn.GRU(len(weights["kernel"]), len(reset), batch_first=True),
            weight_ih_l0=weights["kernel"].T,
            weight_hh_l0=weights["recurrent_kernel"].T,
            bias_ih_l0=torch.cat([reset, update, candidate]),
            bias_hh_l0=torch.cat([0 * reset, 0 * update, recurrent]),
        )
        # PyTorch has two biases where one would do. Only one of them learns here, as in jaxtag.
        learning = (torch.arange(3 * len(reset)) >= 2 * len(reset)).to(DEVICE)
        self.gru.get_parameter("bias_hh_l0").register_hook(lambda gradient: gradient * learning)

    def forward(self, x: Any) -> Any:
        lengths = (x[:, :, 0] > 0).sum(dim=1)
        if self.packed:
            return self.gru(
                nn.utils.rnn.pack_padded_sequence(
                    x, lengths.cpu(), batch_first=True, enforce_sorted=False
                )
            )[1][0]
        return self.gru(x[:, : lengths.max()])[0][torch.arange(len(x)), lengths - 1]


def _gru(weights: Weights, packed: bool) -> list[nn.Module]:
    layers: list[nn.Module] = [_FinalState(weights, packed)]
    for layer in range(2):
        layers += [
            _norm(nn.BatchNorm1d, weights, f"norm_{layer}"),
            _dense(weights[f"dense_{layer}"]),
            nn.ReLU(inplace=True),
        ]
    return [*layers, _dense(weights["logits"])]


class Twin:
    """A network and its inputs on PyTorch's device. Images are dense, ready-made and channels-last."""

    def __init__(
        self,
        model: Any,
        weights: Weights,
        inputs: np.ndarray,
        *,
        compiled: bool = False,
        packed: bool = True,
    ) -> None:
        weights, x = jax.tree.map(torch.tensor, weights), torch.tensor(inputs).to(DEVICE)
        if isinstance(model, GRU):
            self.network, self.inputs = nn.Sequential(*_gru(weights, packed)).to(DEVICE), x
        else:
            layers, x = (
                (_fcn(model, weights), x.permute(0, 3, 1, 2))
                if isinstance(model, FCN)
                else (_convnet(model, weights), x[:, None])
            )
            self.network = nn.Sequential(*layers).to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
            self.inputs = x.contiguous(memory_format=torch.channels_last)
        self.call = (
            torch.compile(self.network, mode="reduce-overhead" if DEVICE == "cuda" else None)
            if compiled
            else self.network
        )

    def training(self, labels: np.ndarray, order: np.ndarray, recipe: Recipe) -> Work:
        optimiser = torch.optim.SGD(
            self.network.parameters(),
            recipe.learning_rate,
            recipe.momentum,
            nesterov=True,
            fused=True,
        )
        targets, rows_in_order = (torch.tensor(x).long().to(DEVICE) for x in (labels, order))

        def epoch() -> list[float]:
            losses = []
            for rows in rows_in_order.split(recipe.batch_size):
                optimiser.zero_grad()
                loss = nn.functional.cross_entropy(self.call(self.inputs[rows]), targets[rows])
                loss.backward()
                optimiser.step()
                losses.append(loss.detach())
            return [torch.stack(losses).mean().item()]

        return epoch

    def scoring(self, batch_size: int) -> Work:
        self.network.eval()

        @torch.inference_mode()
        def score() -> Any:
            return (
                torch.cat(
                    [self.call(batch).softmax(1)[:, 1] for batch in self.inputs.split(batch_size)]
                )
                .cpu()
                .numpy()
            )

        return score
