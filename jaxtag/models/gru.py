"""The quark/gluon paper's recurrent network (its section IV.3)."""

from typing import ClassVar, Literal

import flax.linen as nn

from jaxtag import layers
from jaxtag._utils.errors import JaxtagError
from jaxtag.models.parts import Logits, Sets, classify, dense_relu, require_positive


class GRU(nn.Module):
    """A GRU over the constituents, and then twice batch normalisation and a dense layer.

    It reads `SequenceInputs`.

    Attributes:
        units: The size of the GRU's state.
        dense_nodes: The width of the dense layers.
        dropout: The chance that training hides an input feature from a jet, at all of its constituents.
        output: Whether the dense layers read the ``"final"`` state, or the whole ``"sequence"`` of states.
        momentum: That of batch normalisation's running averages.
        classes: The number of logits.
    """

    units: int = 512
    dense_nodes: int = 256
    dropout: float = 0.1
    output: Literal["final", "sequence"] = "final"
    momentum: float = 0.99
    classes: int = 2
    cpu_scoring_batch: ClassVar[int] = 1024  # the kernel groups a batch's jets by length

    def __post_init__(self) -> None:
        require_positive(self, ("units", "dense_nodes"))
        if not 0 <= self.dropout < 1 or self.output not in ("final", "sequence"):
            raise JaxtagError(
                f"GRU needs dropout in [0, 1) and output 'final' or 'sequence', not {self.dropout} and {self.output!r}"
            )
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Sets, training: bool = False) -> Logits:
        gru = layers.GRU(self.units, self.dropout, self.output == "sequence", name="gru")
        h = gru(x, layers.real_particles(x), training).reshape(x.shape[0], -1)
        for layer in range(2):
            h = layers.BatchNorm(self.momentum, name=f"norm_{layer}")(h, training=training)
            h = dense_relu(self, h, self.dense_nodes, f"dense_{layer}")
        return classify(self, h, ())
