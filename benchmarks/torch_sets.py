"""The PFN and the transformer in PyTorch, given jaxtag's weights. Constituents come before padding."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from benchmarks.torch_networks import Weights, dense
from jaxtag._ops import sets
from jaxtag.models import Transformer
from jaxtag.models.sets import USUAL_PARTICLES, SetNetwork

GROUP = 32  # jets of similar size, trimmed to their largest


class _Packed(nn.Module):
    """The PFN, on the real particles alone."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.own = nn.ParameterDict(
            {name: x for name, x in weights.items() if not isinstance(x, dict)}
        )
        self.layers = sum(name.startswith("particle") for name in self.own) // 2

    def relu(self, x: Any, name: str) -> Any:
        return functional.linear(x, self.own[name].T, self.own[f"{name}_bias"]).relu_()

    def forward(self, x: Any) -> Any:
        real = x[:, :, sets.SHARE] > 0
        h = particles = x[real]
        for layer in range(self.layers):
            h = self.relu(h, f"particle_{layer}")
        rows, starts = torch.arange(len(h), device=x.device), real.sum(1).cumsum(0) - real.sum(1)
        plain, by_share = (
            functional.embedding_bag(rows, h, starts, mode="sum", per_sample_weights=weights)
            for weights in (None, particles[:, sets.SHARE].contiguous())
        )
        return torch.cat([plain / USUAL_PARTICLES, by_share], 1)


class _Trimmed(_Packed):
    """The transformer, with fused attention."""

    def __init__(self, weights: Weights, compiled: bool) -> None:
        super().__init__(weights)
        self.of_group = torch.compile(self._of_group, dynamic=True) if compiled else self._of_group

    def forward(self, x: Any) -> Any:
        lengths, order = (x[:, :, sets.SHARE] > 0).sum(1).sort()
        sums = [
            self.of_group(x[rows, : int(own[-1])])
            for rows, own in zip(order.split(GROUP), lengths.split(GROUP), strict=True)
        ]
        return torch.cat(sums)[order.argsort()]

    def _of_group(self, x: Any) -> Any:
        share, eta, phi, pt = x[:, :, :4].unbind(2)
        eta, phi = ((a[:, :, None] - a[:, None]) / 2 for a in (eta, phi))
        distance = (4 * (eta.sinh() ** 2 + phi.sin() ** 2) + sets.LEAST_DISTANCE_SQUARED).log() / 2
        first, second = pt[:, :, None], pt[:, None]
        kt, mass = distance + torch.minimum(first, second), distance + (first + second) / 2
        pairs = self.relu(torch.stack([distance, kt, mass], 3), "pairs")
        h = torch.cat([(share[:, None] @ pairs.flatten(2)).view(*x.shape[:2], -1), x], 2)
        for layer in range(self.layers - 1):
            h = self.relu(h, f"particle_{layer}")

        def normalised(h: Any) -> Any:
            return functional.rms_norm(h, h.shape[-1:], eps=sets.NORM_EPSILON)

        own, (jets, slots, _) = self.own, x.shape
        logits = own["pair_logits"].transpose(1, 2).flatten(0, 1) @ pairs.flatten(1, 2).mT
        logits = logits.view(jets, len(own["mix"]), -1, slots, slots)
        logits = logits + ((share <= 0) * sets.FAR_BELOW).to(x.dtype)[:, None, None, None]
        for block, steering in enumerate(logits.unbind(1)):
            projected = normalised(h) @ own["query_key_value"][block].transpose(0, 1).flatten(1)
            heads = projected.view(jets, slots, 3, -1, sets.HEAD_SIZE)
            query, key, value = heads.permute(2, 0, 3, 1, 4)
            mixed = functional.scaled_dot_product_attention(query, key, value, attn_mask=steering)
            h = h + mixed.transpose(1, 2).flatten(2) @ own["mix"][block]
            up = functional.linear(normalised(h), own["up"][block].T, own["up_bias"][block])
            h = h + up.relu_() @ own["down"][block]
        h = self.relu(normalised(h), f"particle_{self.layers - 1}")
        return (torch.stack([share.sign() / USUAL_PARTICLES, share], 1) @ h).flatten(1)


def set_network(model: SetNetwork, weights: Weights, compiled: bool) -> list[nn.Module]:
    layers: list[nn.Module] = [
        _Trimmed(weights, compiled) if isinstance(model, Transformer) else _Packed(weights)
    ]
    for layer in range(len(model.jet_nodes)):
        layers += [dense(weights[f"dense_{layer}"]), nn.ReLU(inplace=True)]
    return [*layers, dense(weights["output"])]
