"""Networks on sets of particles in PyTorch, given jaxtag's weights. Constituents come before padding."""

from itertools import pairwise
from typing import Any

import torch
from flax.traverse_util import flatten_dict
from torch import nn
from torch.nn import functional

from benchmarks.torch_networks import DEVICE, Weights, dense, norm
from jaxtag._ops.particles import FAR_BELOW, LEAST_DISTANCE_SQUARED
from jaxtag.jets.kinematics import MINKOWSKI
from jaxtag.layers import subjets
from jaxtag.models.parts import SHARE, USUAL_PARTICLES
from jaxtag.models.subjet_net import MOMENTUM

GROUP = 32 if DEVICE == "cpu" else 1024  # jets of similar size, trimmed to their largest
NORM_EPSILON, HEAD_SIZE = 1e-6, 16


class _Twin(nn.Module):
    """From particles to one vector for each jet. It holds all the weights but those of the last dense layers."""

    def __init__(self, model: Any, weights: Weights, compiled: bool) -> None:
        super().__init__()
        self.model = model
        self.own = nn.ParameterDict(
            {x: y for x, y in flatten_dict(weights, sep="/").items() if "batch_stats" not in x}
        )

    def linear(self, x: Any, name: str) -> Any:
        return functional.linear(x, self.own[f"{name}/kernel"].T, self.own.get(f"{name}/bias"))

    def relu(self, x: Any, name: str) -> Any:
        return self.linear(x, name).relu_()

    def layer_norm(self, x: Any, name: str) -> Any:
        return functional.layer_norm(
            x, x.shape[-1:], self.own[f"{name}/scale"], self.own[f"{name}/bias"], NORM_EPSILON
        )


def _sums(h: Any, real: Any, weights: Any = None) -> Any:
    """Of each jet's particles, which lie end to end."""
    rows, starts = torch.arange(len(h), device=h.device), real.sum(1).cumsum(0) - real.sum(1)
    return functional.embedding_bag(rows, h, starts, mode="sum", per_sample_weights=weights)


def _pair_features(x: Any) -> Any:
    _, eta, phi, pt = x[:, :, :4].unbind(2)
    eta, phi = ((a[:, :, None] - a[:, None]) / 2 for a in (eta, phi))
    distance = (4 * (eta.sinh() ** 2 + phi.sin() ** 2) + LEAST_DISTANCE_SQUARED).log() / 2
    first, second = pt[:, :, None], pt[:, None]
    return torch.stack(
        [distance, distance + torch.minimum(first, second), distance + (first + second) / 2], 3
    )


class PFN(_Twin):
    """On the real particles alone."""

    def forward(self, x: Any) -> Any:
        real = x[:, :, SHARE] > 0
        h = particles = x[real]
        for layer in range(len(self.model.particle_nodes)):
            h = self.relu(h, f"particle_{layer}")
        return torch.cat(
            [_sums(h, real) / USUAL_PARTICLES, _sums(h, real, particles[:, SHARE].contiguous())], 1
        )


class ParticleNet(_Twin):
    """On the real particles alone, once their neighbours are found. Like ours, it has each first layer on particles."""

    def __init__(self, model: Any, weights: Weights, compiled: bool) -> None:
        super().__init__(model, weights, compiled)
        self.norms = nn.ModuleDict()
        for block, statistics in weights["batch_stats"].items():
            for name in statistics:
                self.norms[f"{block}/{name}"] = norm(
                    nn.BatchNorm1d, weights[block] | {"batch_stats": statistics}, name
                )
                del self.own[f"{block}/{name}/scale"], self.own[f"{block}/{name}/bias"]
        self.call = torch.compile(self.edge_conv, dynamic=True) if compiled else self.edge_conv

    def edge_conv(self, h: Any, rows: Any, block: int) -> Any:
        name = f"block_{block}"
        own, other = self.linear(h, f"{name}/own"), self.linear(h, f"{name}/other")
        edges = (
            (own - other)[:, None] + other.index_select(0, rows.flatten()).view(*rows.shape, -1)
        ).flatten(0, 1)
        for layer in range(len(self.model.blocks[block])):
            edges = self.linear(edges, f"{name}/dense_{layer}") if layer else edges
            edges = self.norms[f"{name}/norm_{layer}"](edges).relu_()
        shortcut = self.norms[f"{name}/shortcut_norm"](self.linear(h, f"{name}/shortcut"))
        return (edges.view(*rows.shape, -1).mean(1) + shortcut).relu_()

    def forward(self, x: Any) -> Any:
        counts = (x[:, :, SHARE] > 0).sum(1)
        x = x[:, : max(int(counts.max()), self.model.neighbours + 1)]
        real, points = x[:, :, SHARE] > 0, x[:, :, 1:3]
        h, own_slots = x[real], real.nonzero()[:, 1:]
        starts = (counts.cumsum(0) - counts).repeat_interleave(counts)[:, None]
        for block in range(len(self.model.blocks)):
            if block:
                points = h.new_zeros(*real.shape, h.shape[1]).index_put_((real,), h.detach())
            squares = points.square().sum(2).masked_fill(~real, torch.inf)[:, None]
            distances = torch.baddbmm(squares, points, points.mT, alpha=-2)[real].scatter_(
                1, own_slots, torch.inf
            )
            nearness, slots = distances.topk(self.model.neighbours, largest=False, sorted=False)
            h = self.call(h, starts + slots.where(nearness.isfinite(), own_slots), block)
        return _sums(h, real) / counts[:, None]


class InGroups(_Twin):
    """A batch as groups of similar jets, each trimmed to its largest."""

    def __init__(self, model: Any, weights: Weights, compiled: bool) -> None:
        super().__init__(model, weights, compiled)
        self.call = torch.compile(self.of_group, dynamic=True) if compiled else self.of_group
        self.shapes: list[tuple[int, int]] = []

    def fix_shapes(self, lengths: Any, ends: list[int]) -> None:
        """For a CUDA graph: the sorted jets are split at these ``ends``, with slots enough for all these batches."""
        widest = lengths.sort(1)[0].amax(0)
        self.shapes = [(b - a, int(widest[b - 1])) for a, b in pairwise([0, *ends])]
        self.call = torch.compile(self.of_group, dynamic=False)

    def forward(self, x: Any) -> Any:
        lengths, order = (x[:, :, SHARE] > 0).sum(1).sort()
        shapes = self.shapes or [(len(own), int(own[-1])) for own in lengths.split(GROUP)]
        groups = zip(order.split([jets for jets, _ in shapes]), shapes, strict=True)
        return torch.cat([self.call(x[rows, :slots]) for rows, (_, slots) in groups])[
            order.argsort()
        ]

    def of_group(self, x: Any) -> Any:
        raise NotImplementedError


def _attend(projected: Any, bias: Any) -> Any:
    """Fused attention, from queries, keys and values that lie side by side."""
    query, key, value = projected.view(*projected.shape[:2], 3, -1, HEAD_SIZE).permute(
        2, 0, 3, 1, 4
    )
    return (
        functional.scaled_dot_product_attention(query, key, value, attn_mask=bias)
        .transpose(1, 2)
        .flatten(2)
    )


def _normalised(h: Any) -> Any:
    return functional.rms_norm(h, h.shape[-1:], eps=NORM_EPSILON)


def _both_sums(h: Any, share: Any) -> Any:
    return (torch.stack([share.sign() / USUAL_PARTICLES, share], 1) @ h).flatten(1)


class PaddedPFN(InGroups):
    """The form with fixed shapes."""

    def of_group(self, x: Any) -> Any:
        h = x
        for layer in range(len(self.model.particle_nodes)):
            h = self.relu(h, f"particle_{layer}")
        return _both_sums(h, x[:, :, SHARE])


class _SteeredByPairs(InGroups):
    def pairs_and_messages(self, invariants: Any, share: Any) -> tuple[Any, Any]:
        pairs = self.relu(invariants, "pairs")
        return pairs, (share[:, None] @ pairs.flatten(2)).view(*share.shape, -1)

    def biases(self, pairs: Any, share: Any, names: list[str]) -> Any:
        """Those of all blocks come from one product."""
        (jets, slots), kernel = share.shape, torch.cat([self.own[f"{x}/kernel"].T for x in names])
        logits = (kernel @ pairs.flatten(1, 2).mT).view(jets, len(names), -1, slots, slots)
        return (logits + ((share <= 0) * FAR_BELOW).to(share.dtype)[:, None, None, None]).unbind(1)

    def attention(self, h: Any, bias: Any, name: str) -> Any:
        kernel = self.own[f"{name}/query_key_value"].transpose(0, 1).flatten(1)
        return self.linear(_attend(_normalised(h) @ kernel, bias), f"{name}/mix")


class Transformer(_SteeredByPairs):
    def of_group(self, x: Any) -> Any:
        share, blocks = x[:, :, SHARE], [f"block_{i}" for i in range(self.model.blocks)]
        pairs, messages = self.pairs_and_messages(_pair_features(x), share)
        h = self.relu(self.relu(torch.cat([messages, x], 2), "particle_0"), "particle_1")
        biases = self.biases(pairs, share, [f"{block}/pair_logits" for block in blocks])
        for block, bias in zip(blocks, biases, strict=True):
            h = h + self.attention(h, bias, f"{block}/attention")
            h = h + self.linear(self.relu(_normalised(h), f"{block}/up"), f"{block}/down")
        return _both_sums(self.relu(_normalised(h), "particle_2"), share)


class SubjetNet(_SteeredByPairs):
    def __init__(self, model: Any, weights: Weights, compiled: bool) -> None:
        super().__init__(model, weights, compiled)
        self.falling, self.edges, self.metric, self.outputs = (
            nn.Buffer(torch.tensor(x, dtype=torch.float32))
            for x in (*subjets.cones(3, model.subjets), MINKOWSKI, subjets.OUTPUTS.T)
        )

    def subjets(self, name: str, invariants: Any, values: Any, h: Any = None) -> Any:
        """``values`` are 0 in the padding: the momentum, its product with the jet's, the share and 1."""
        count, (jets, slots, _) = self.model.subjets, values.shape
        kernel, bias = (subjets.PACE * self.own[f"{name}/{x}"] for x in ("kernel", "bias"))
        # As (jets, subjets, particles, partners), so that all the sums are one product.
        logits = ((kernel + self.falling).T @ invariants.flatten(1, 2).mT).view(
            jets, count, slots, slots
        )
        offset = (bias + self.edges)[:, None, None]
        if h is not None:
            own, other = (self.linear(h, f"{name}/{x}").mT for x in ("own", "other"))
            logits, offset = logits + other[:, :, None], offset + own[..., None]
        sums = (logits + offset).sigmoid_().flatten(1, 2) @ values
        squares = sums[..., :4].square() @ self.metric
        of_jet = values[..., 4].sum(1, keepdim=True).expand_as(squares)
        terms = torch.stack([squares, sums[..., 4], of_jet, sums[..., 5], sums[..., 6]], 2)
        found = (terms @ self.outputs).view(jets, count, slots, -1)
        return 3 * found.transpose(1, 2).flatten(2).tanh() - 1

    def gated(self, h: Any, name: str) -> Any:
        h = _normalised(h)
        gate, value = (self.linear(h, f"{name}/{x}") for x in ("gate", "up"))
        return self.linear(functional.silu(gate) * value, f"{name}/down")

    def of_group(self, x: Any) -> Any:
        share, momenta, invariants = x[:, :, SHARE], x[:, :, MOMENTUM], _pair_features(x)
        with_jet = momenta @ (momenta.sum(1) * self.metric)[:, :, None]
        values = torch.cat([momenta, with_jet, torch.stack([share, share.sign()], 2)], 2)
        pairs, messages = self.pairs_and_messages(invariants, share)
        scalars = x[:, :, : MOMENTUM.start], x[:, :, MOMENTUM.stop :]
        h = torch.cat([self.subjets("cones", invariants, values), messages, *scalars], 2)
        h = self.linear(self.relu(h, "particle_0"), "particle_1")
        names = [f"pair_logits_{block}" for block in range(self.model.blocks)]
        for block, bias in enumerate(self.biases(pairs, share, names)):
            found = self.subjets(f"subjets_{block}", invariants, values, _normalised(h))
            h = h + self.linear(found, f"from_subjets_{block}")
            h = h + self.gated(h, f"after_subjets_{block}")
            h = h + self.attention(h, bias, f"attention_{block}")
            h = h + self.gated(h, f"after_attention_{block}")
        return _both_sums(self.relu(_normalised(h), "particle_2"), share)


class MessagePassing(InGroups):
    def of_group(self, x: Any) -> Any:
        share, invariants, h = x[:, :, SHARE], _pair_features(x), self.linear(x, "embed")
        for block in range(self.model.blocks):
            own, other = self.linear(h, f"own_{block}"), self.linear(h, f"other_{block}")
            # The senders come first, so that their sum is one product.
            pairs = (
                self.linear(invariants, f"edge_{block}") + own[:, None] + other[:, :, None]
            ).relu_()
            received = (share[:, None] @ self.relu(pairs, f"message_{block}").flatten(2)).view(
                own.shape
            )
            h = h + functional.silu(self.linear(torch.cat([h, received], 2), f"update_{block}"))
            h = self.layer_norm(h, f"norm_{block}")
        real = share[:, :, None] > 0
        return torch.cat(
            [(h * real).sum(1) / real.sum(1), h.masked_fill(~real, -torch.inf).amax(1)], 1
        )


class PlainAttention(InGroups):
    def of_group(self, x: Any) -> Any:
        real, h = x[:, :, SHARE] > 0, self.linear(x, "embed")
        for block in range(self.model.blocks):
            name, roles = f"attention_{block}", ("query", "key", "value")
            kernel = torch.cat([self.own[f"{name}/{role}/kernel"].flatten(1).T for role in roles])
            bias = torch.cat([self.own[f"{name}/{role}/bias"].flatten() for role in roles])
            mixed = _attend(
                functional.linear(self.layer_norm(h, f"first_{block}"), kernel, bias),
                real[:, None, None],
            )
            h = h + functional.linear(
                mixed, self.own[f"{name}/out/kernel"].flatten(0, 1).T, self.own[f"{name}/out/bias"]
            )
            h = h + self.linear(
                self.relu(self.layer_norm(h, f"second_{block}"), f"up_{block}"), f"down_{block}"
            )
        return (h * real[:, :, None]).sum(1) / real.sum(1, keepdim=True)


TWINS = {
    x.__name__: x
    for x in (PFN, ParticleNet, Transformer, SubjetNet, MessagePassing, PlainAttention)
}


def set_network(model: Any, weights: Weights, compiled: bool, static: bool) -> list[nn.Module]:
    hidden = sorted(name for name in weights if name.startswith(("dense_", "hidden")))
    others = {name: x for name, x in weights.items() if name not in (*hidden, "output")}
    twin = TWINS[type(model).__name__]
    layers: list[nn.Module] = [
        (PaddedPFN if static and twin is PFN else twin)(model, others, compiled)
    ]
    for name in hidden:
        layers += [dense(weights[name]), nn.ReLU(inplace=True)]
    return [*layers, dense(weights["output"])]
