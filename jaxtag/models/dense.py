"""A small dense network, for a table of columns."""

import flax.linen as nn

from jaxtag.models.parts import Logits, PerJet, classify, require_positive


class DenseNet(nn.Module):
    """Dense layers with ReLU. It reads `ColumnInputs`.

    Attributes:
        nodes: The widths of the layers.
        classes: The number of logits.
    """

    nodes: tuple[int, ...] = (64, 64, 64)
    classes: int = 2

    def __post_init__(self) -> None:
        self.nodes = tuple(self.nodes)
        require_positive(self, ("nodes",))
        super().__post_init__()

    @nn.compact
    def __call__(self, x: PerJet, training: bool = False) -> Logits:
        return classify(self, x, self.nodes)
