"""What layers and augmentations know of the training step that they are in."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import jax
from jax import Array
from jaxtyping import Bool, Float, Int, PRNGKeyArray


class Step(NamedTuple):
    """One training step, as this device sees it."""

    rows: Int[Array, " batch"]
    """Each jet's number among the training jets."""
    real: Bool[Array, " batch"]
    """False for the jets that only fill up a short batch."""
    key: PRNGKeyArray
    """A random key for the step, which is the same on every device."""
    axis: str | None = None
    """The name of the axis of devices that share the batch, if there are several."""

    def total(self, local: Any) -> Any:
        """Return the sum of the ``local`` values over the devices."""
        return jax.lax.psum(local, self.axis) if self.axis else local

    def uniform(self, purpose: int, count: int) -> Float[Array, "batch count"]:
        """Draw random numbers for each jet, which do not depend on how devices share the batch.

        Args:
            purpose: A number that gives each use in a step its own random numbers. jaxtag uses 0 and 1.
            count: How many numbers each jet gets.

        Returns:
            Uniform numbers from 0 to 1.
        """
        key = jax.random.fold_in(self.key, purpose)
        return jax.vmap(lambda row: jax.random.uniform(jax.random.fold_in(key, row), (count,)))(
            self.rows
        )


_CURRENT: ContextVar[Step | None] = ContextVar("step", default=None)


@contextmanager
def during(step: Step) -> Iterator[None]:
    """The training loop applies a network in this block, so that networks need not hand the step on."""
    token = _CURRENT.set(step)
    try:
        yield
    finally:
        _CURRENT.reset(token)


def current_step() -> Step | None:
    """None in a user's own training loop."""
    return _CURRENT.get()
