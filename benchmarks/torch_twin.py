"""Training and scoring in PyTorch."""

from typing import Any

import jax
import numpy as np
import torch
from torch import nn

from benchmarks import torch_networks
from benchmarks.harness import Work
from benchmarks.torch_networks import DEVICE, Weights
from benchmarks.torch_sets import set_network
from jaxtag.models import FCN, GRU, ConvNet
from jaxtag.training import Recipe

torch.backends.cudnn.benchmark = True
torch.backends.cuda.matmul.allow_tf32 = True  # as in JAX
torch._dynamo.config.capture_dynamic_output_shape_ops = True  # so that packing compiles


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
        if isinstance(model, ConvNet):
            layers, x = torch_networks.convnet(model, weights), x[:, None]
        elif isinstance(model, FCN):
            layers, x = torch_networks.fcn(model, weights), x.permute(0, 3, 1, 2)
        elif isinstance(model, GRU):
            layers = torch_networks.gru(weights, packed)
        else:
            layers = set_network(model, weights, compiled)
        network: Any = nn.Sequential(*layers).to(DEVICE, x.dtype)
        if x.ndim == 4:
            network.to(memory_format=torch.channels_last)
            x = x.contiguous(memory_format=torch.channels_last)
        self.inputs, self.network, self.call = x, network, network
        if compiled and not hasattr(layers[0], "call"):  # which compiles its own parts
            mode = "reduce-overhead" if DEVICE == "cuda" else None
            self.call = torch.compile(self.network, mode=mode)

    def _loss(self, rows: Any, targets: Any) -> Any:
        return nn.functional.cross_entropy(self.call(self.inputs[rows]), targets[rows])

    def parameters(self) -> np.ndarray:
        return torch.cat([x.detach().flatten() for x in self.network.parameters()]).cpu().numpy()

    def gradient(self, labels: np.ndarray) -> np.ndarray:
        """Of the mean loss of all the jets, in the order of `parameters`."""
        self._loss(slice(None), torch.tensor(labels).long().to(DEVICE)).backward()
        return torch.cat([x.grad.flatten() for x in self.network.parameters()]).cpu().numpy()

    def training(self, labels: np.ndarray, order: np.ndarray, recipe: Recipe) -> Work:
        """With Nesterov's momentum, or else with Adam, which costs less than Muon."""
        parameters, rate = list(self.network.parameters()), recipe.learning_rate
        optimiser = (
            torch.optim.SGD(parameters, rate, recipe.momentum, nesterov=True, fused=True)
            if recipe.algorithm == "nesterov"
            else torch.optim.AdamW(parameters, rate, weight_decay=recipe.weight_decay, fused=True)
        )
        targets, rows_in_order = (torch.tensor(x).long().to(DEVICE) for x in (labels, order))

        def epoch() -> list[float]:
            losses = []
            for rows in rows_in_order.split(recipe.batch_size):
                optimiser.zero_grad()
                loss = self._loss(rows, targets)
                loss.backward()
                if recipe.max_gradient_norm:
                    nn.utils.clip_grad_norm_(parameters, recipe.max_gradient_norm, foreach=True)
                optimiser.step()
                losses.append(loss.detach())
            return [torch.stack(losses).mean().item()]

        return epoch

    def scoring(self, batch_size: int) -> Work:
        self.network.eval()

        @torch.inference_mode()
        def score() -> Any:
            logits = torch.cat([self.call(batch) for batch in self.inputs.split(batch_size)])
            return logits.softmax(1)[:, 1].cpu().numpy()

        return score
