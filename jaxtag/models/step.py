"""What a network knows of the training step that it is in."""

from typing import Any, NamedTuple

import jax
from jax import Array
from jaxtyping import Bool, Float, Int, PRNGKeyArray


class Step(NamedTuple):
    """Networks take None in its place when they score."""

    rows: Int[Array, " batch"]
    """Each jet's number, or −1 where a short batch is filled up."""
    key: PRNGKeyArray
    """The same on every device."""
    axis: str | None = None
    """The axis of the devices that share the batch."""

    @property
    def real(self) -> Bool[Array, " batch"]:
        return self.rows >= 0

    def total(self, local: Any) -> Any:
        """The sum over the devices."""
        return jax.lax.psum(local, self.axis) if self.axis else local

    def uniform(self, purpose: int, count: int) -> Float[Array, "batch count"]:
        """Random numbers for each jet, which do not depend on how the batch is shared."""
        key = jax.random.fold_in(self.key, purpose)
        return jax.vmap(lambda row: jax.random.uniform(jax.random.fold_in(key, row), (count,)))(
            self.rows
        )
