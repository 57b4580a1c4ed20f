"""Training and scoring in PyTorch."""

from collections.abc import Callable
from copy import deepcopy
from functools import cache
from typing import Any

import jax
import numpy as np
import torch
from torch import nn

from benchmarks import torch_networks
from benchmarks.harness import Work
from benchmarks.torch_networks import DEVICE, Weights
from benchmarks.torch_sets import InGroups, set_network
from jaxtag.models import FCN, GRU, ConvNet
from jaxtag.training import Recipe

TRIAL_STEPS = 3

torch.backends.cudnn.benchmark = True
torch._dynamo.config.recompile_limit = 64  # past it, a function would silently run eagerly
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
        graph: tuple[float, ...] = (),
        precision: str = "float32",
    ) -> None:
        """With ``graph``, a whole training step is one CUDA graph. Its numbers are where a sorted batch is split."""
        self.precision, self.graph = precision, graph
        self._set_precision()
        weights, x = jax.tree.map(torch.tensor, weights), torch.tensor(inputs).to(DEVICE)
        if isinstance(model, ConvNet):
            layers, x = torch_networks.convnet(model, weights), x[:, None]
        elif isinstance(model, FCN):
            layers, x = torch_networks.fcn(model, weights), x.permute(0, 3, 1, 2)
        elif isinstance(model, GRU):
            layers = torch_networks.gru(weights, packed, bool(graph))
        else:
            layers = set_network(model, weights, compiled, bool(graph))
        network: Any = nn.Sequential(*layers).to(DEVICE, x.dtype)
        if x.ndim == 4:
            network.to(memory_format=torch.channels_last)
            x = x.contiguous(memory_format=torch.channels_last)
        self.inputs, self.network, self.call = x, network, network
        if compiled and not hasattr(layers[0], "call"):  # which compiles its own parts
            self.call = torch.compile(self.network)

    def _set_precision(self) -> None:
        """It holds for the whole process, which other twins may share."""
        allows_tf32 = self.precision == "tensorfloat32"
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allows_tf32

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

        batches = rows_in_order.split(recipe.batch_size)

        def step(rows: Any) -> Any:
            optimiser.zero_grad()
            loss = self._loss(rows, targets)
            loss.backward()
            if recipe.max_gradient_norm:
                nn.utils.clip_grad_norm_(parameters, recipe.max_gradient_norm, foreach=True)
            optimiser.step()
            return loss.detach()

        run = cache(lambda: self._captured(step, batches, optimiser) if self.graph else step)

        def epoch() -> list[float]:
            self._set_precision()
            return [torch.stack([run()(rows) for rows in batches]).mean().item()]

        return epoch

    def _captured(
        self, step: Callable[[Any], Any], batches: Any, optimiser: Any
    ) -> Callable[[Any], Any]:
        """The step as a CUDA graph. The weights and the momenta are put back after its trial runs."""
        if isinstance(first := self.network[0], InGroups):
            lengths = (self.inputs[:, :, 0] > 0).sum(1)[torch.stack(batches)]
            first.fix_shapes(lengths, [round(x * len(batches[0])) for x in self.graph])
        start, own_rows = deepcopy(self.network.state_dict()), batches[0].clone()
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(TRIAL_STEPS):
                step(own_rows)
        with torch.cuda.graph(graph, stream=stream):
            loss = step(own_rows)
        self.network.load_state_dict(start)
        for state in optimiser.state.values():
            state["momentum_buffer"].zero_()

        def replay(rows: Any) -> Any:
            own_rows.copy_(rows)
            graph.replay()
            return loss.clone()

        return replay

    def scoring(self, batch_size: int) -> Work:
        self.network.eval()

        @torch.inference_mode()
        def score() -> Any:
            self._set_precision()
            logits = torch.cat([self.call(batch) for batch in self.inputs.split(batch_size)])
            return logits.softmax(1)[:, 1].cpu().numpy()

        return score
