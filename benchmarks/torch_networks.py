"""The papers' networks in PyTorch, given jaxtag's weights."""

from typing import Any

import torch
from torch import nn

from jaxtag._ops.batch_norm import EPSILON
from jaxtag.models import FCN, ConvNet

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

Weights = dict[str, Any]


def _loaded(module: nn.Module, **values: Any) -> nn.Module:
    module.load_state_dict(values, strict=False)
    return module


def dense(own: Weights) -> nn.Module:
    kernel, bias = own["kernel"], {"bias": own["bias"]} if "bias" in own else {}
    return _loaded(nn.Linear(len(kernel), kernel.shape[1], bool(bias)), weight=kernel.T, **bias)


def _conv(kernel: Any, bias: Any = None, padding: int = 0) -> nn.Module:
    _, size, channels, features = kernel.shape
    module = nn.Conv2d(channels, features, size, padding=padding, bias=bias is not None)
    return _loaded(
        module, weight=kernel.permute(3, 2, 0, 1), **({} if bias is None else {"bias": bias})
    )


def norm(kind: Any, weights: Weights, name: str) -> nn.Module:
    own, seen = weights[name], weights["batch_stats"][name]
    module = kind(len(own["scale"]), eps=EPSILON)
    return _loaded(
        module,
        weight=own["scale"],
        bias=own["bias"],
        running_mean=seen["mean"],
        running_var=seen["variance"],
    )


def convnet(model: ConvNet, weights: Weights) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for block in range(model.blocks):
        layers += [nn.MaxPool2d(model.pool_size)] if block and model.pool_size else []
        for layer in range(model.layers_per_block):
            layers += [
                _conv(**weights["stack"][f"conv_{block}_{layer}"], padding=1),
                nn.ReLU(inplace=True),
            ]
    layers.append(nn.Flatten())
    for layer in range(model.dense_layers):
        layers += [dense(weights[f"dense_{layer}"]), nn.ReLU(inplace=True)]
    return [*layers, dense(weights["output"])]


def fcn(model: FCN, weights: Weights) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for block in range(len(model.channels)):
        layers += [
            _conv(**weights[f"conv_{block}"]),
            norm(nn.BatchNorm2d, weights, f"norm_{block}"),
            nn.ReLU(inplace=True),
        ]
    return [*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), dense(weights["output"])]


class _FinalState(nn.Module):
    def __init__(self, weights: Weights, packed: bool, static: bool) -> None:
        super().__init__()
        reset, update, recurrent, candidate = weights["bias"].chunk(4)
        self.packed, self.static = packed and not static, static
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
        states = self.gru(x if self.static else x[:, : lengths.max()])[0]
        return states.take_along_dim(lengths[:, None, None] - 1, 1)[:, 0]


def gru(weights: Weights, packed: bool, static: bool) -> list[nn.Module]:
    layers: list[nn.Module] = [_FinalState(weights["gru"], packed, static)]
    for layer in range(2):
        layers += [
            norm(nn.BatchNorm1d, weights, f"norm_{layer}"),
            dense(weights[f"dense_{layer}"]),
            nn.ReLU(inplace=True),
        ]
    return [*layers, dense(weights["output"])]
