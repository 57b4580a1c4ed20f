"""weaver-core's ParT and lgatr's L-GATr-slim, at sizes that suit minutes on a CPU, and their training.

They read jaxtag's own `MomentumInputs`, ready-made and mirrored at random, and train with Muon and a cosine schedule
as ours does. Their batches are smaller, since they take fewer steps.
"""

import math
from time import perf_counter
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import nn

from jaxtag.models.parts import ETA, PHI, SHARE
from jaxtag.models.subjet_net import MOMENTUM

BATCH, LEARNING_RATE, WEIGHT_DECAY, WARM_UP = 128, 0.004, 0.1, 0.05
GROUP, SMALLEST_MATRIX = 32, 16
MIRRORED = (
    (ETA, MOMENTUM.start + 3),
    (PHI, MOMENTUM.start + 2),
)  # the features that each mirror turns
MOMENTUM_UNIT = 8  # which gives about p / 20 GeV


def _scalars(x: Any) -> Any:
    return torch.cat([x[:, :, : MOMENTUM.start], x[:, :, MOMENTUM.stop :]], 2)


class ParT(nn.Module):
    def __init__(self, features: int) -> None:
        from weaver.nn.model.ParticleTransformer import ParticleTransformer

        super().__init__()
        no_dropout = {"drop_path_rate": 0.0, "ffn_ratio": 2}
        self.network = ParticleTransformer(
            features - 4,
            num_classes=2,
            embed_dims=(64, 32),
            pair_embed_dims=(16,),
            num_heads=2,
            num_layers=3,
            num_cls_layers=1,
            block_params=no_dropout,
            cls_block_params=no_dropout,
            version=3,
            trim=False,
        )

    def forward(self, x: Any) -> Any:
        share, eta, phi, log_pt = x[:, :, :4].unbind(2)
        directions = torch.stack([phi.cos(), phi.sin(), eta.sinh(), eta.cosh()], 1)
        real = (share > 0)[:, None]
        return self.network(_scalars(x).mT, directions * log_pt.exp()[:, None] * real, real)


class LGATrSlim(nn.Module):
    """Each particle has its own momentum and the jet's. The scalars tell it where the beams are."""

    def __init__(self, features: int) -> None:
        import lgatr

        super().__init__()
        self.network = lgatr.LGATrSlim(
            num_blocks=4,
            in_v_channels=2,
            out_v_channels=0,
            hidden_v_channels=8,
            in_s_channels=features - 4,
            out_s_channels=32,
            hidden_s_channels=32,
            num_heads=4,
        )
        self.head = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 2))

    def forward(self, x: Any) -> Any:
        real, momenta = x[:, :, SHARE] > 0, x[:, :, MOMENTUM]
        vectors = torch.stack([MOMENTUM_UNIT * momenta, momenta.sum(1, True).expand_as(momenta)], 2)
        _, h = self.network(vectors, _scalars(x), attn_mask=real[:, None, None])
        return self.head((h * real[:, :, None]).sum(1) / real.sum(1, keepdim=True))


PEERS: dict[str, Any] = {"ParT": ParT, "L-GATr-slim": LGATrSlim}


def _logits(network: Any, x: Any, group: int = GROUP) -> Any:
    """In groups of similar jets, each trimmed to its largest."""
    lengths, order = (x[:, :, SHARE] > 0).sum(1).sort()
    groups = zip(order.split(group), lengths.split(group), strict=True)
    return torch.cat([network(x[rows, : int(own[-1])]) for rows, own in groups])[order.argsort()]


def _mirrored(x: Any) -> Any:
    for features in MIRRORED:
        x[:, :, list(features)] *= 2 * torch.randint(2, (len(x), 1, 1)) - 1
    return x


def _optimisers(network: nn.Module) -> list[torch.optim.Optimizer]:
    weights = [x for x in network.parameters() if x.requires_grad]
    is_matrix = [x.ndim == 2 and min(x.shape) >= SMALLEST_MATRIX for x in weights]
    matrices, others = (
        [x for x, found in zip(weights, is_matrix, strict=True) if found == wanted]
        for wanted in (True, False)
    )
    return [
        torch.optim.Muon(
            matrices, LEARNING_RATE, WEIGHT_DECAY, 0.9, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.AdamW(others, LEARNING_RATE, weight_decay=0, fused=True),
    ]


def train_and_score(
    name: str, seconds: float, seed: int, train: np.ndarray, labels: np.ndarray, test: np.ndarray
) -> tuple[Float[np.ndarray, " jets"], int]:
    """The test jets' log-odds after a training whose schedule follows the clock; and how many jets it saw."""
    torch.manual_seed(seed)
    x, held_out, targets = map(torch.from_numpy, (train, test, labels.astype(np.int64)))
    network: nn.Module = PEERS[name](x.shape[2])
    norms = [x for x in network.modules() if isinstance(x, nn.BatchNorm1d)]
    optimisers, batches, seen = _optimisers(network), list[Any](), 0
    started = perf_counter()
    while (done := (perf_counter() - started) / seconds) < 1:
        batches = batches or list(torch.randperm(len(x)).split(BATCH))
        rows = batches.pop(0)
        network.zero_grad()
        # Statistics of groups would hide the jets' size. They come from whole batches, and are then frozen.
        is_measuring = bool(norms) and done < WARM_UP
        for norm in norms:
            norm.train(is_measuring)
        logits = _logits(network, _mirrored(x[rows]), BATCH if is_measuring else GROUP)
        nn.functional.cross_entropy(logits, targets[rows]).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        rate = LEARNING_RATE * min(done / WARM_UP, (1 + math.cos(math.pi * done)) / 2)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
        seen += len(rows)

    network.eval()
    with torch.inference_mode():
        logits = _logits(network, held_out)
    return logits.diff()[:, 0].numpy(), seen
