"""The file from which a stopped training resumes."""

from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.writing import set_aside
from jaxtag.data.tensors import Arrays, read_tensors, write_tensors
from jaxtag.devices import is_first_process
from jaxtag.training.history import Epoch

FORMAT = ("checkpoint", 4)
WEIGHT_TOLERANCE = 1e-3
History = list[list[Epoch]]
"""By seed, and then by epoch."""


class Job(NamedTuple):
    """What a training is, in terms that are the same on every device."""

    settings: str
    """The model, the recipe, and checksums of the jets and labels."""
    weights: list[float]
    """`weight_signature` of each sample."""

    def matches(self, other: "Job") -> bool:
        return self.settings == other.settings and np.allclose(
            self.weights, other.weights, rtol=0, atol=WEIGHT_TOLERANCE
        )


def weight_signature(weights: Float[np.ndarray, " jets"] | None) -> list[float]:
    """A few sums with random signs. Balancing weights are fitted, so a checksum would differ between processors."""
    excess = np.zeros(1) if weights is None else np.asarray(weights, float) - 1
    rng = np.random.default_rng(0)
    return [float(excess @ rng.choice([-1, 1], len(excess)) / len(excess) ** 0.5) for _ in range(3)]


class Checkpoint:
    """It never replaces that of another training, and renames one that has ended."""

    def __init__(self, path: Path, job: Job) -> None:
        self.path, self.job = path, job

    def _stored(self) -> tuple[Arrays, dict[str, Any], bool]:
        """The file's arrays and record, and whether they are of this training."""
        arrays, saved = read_tensors(self.path, *FORMAT)
        return arrays, saved, self.job.matches(Job(saved["job"], saved.get("weights", [])))

    def resume(self, like: Any) -> tuple[Any, History] | None:
        """The arrays, in the form of ``like``, and the epochs so far; None if there is nothing to go on from."""
        if not self.path.exists():
            return None
        arrays, saved, is_own = self._stored()
        if is_own:
            leaves = [np.array(arrays[str(index)]) for index in range(len(arrays))]
            history = [[Epoch(*numbers) for numbers in epochs] for epochs in saved["history"]]
            return jax.tree.unflatten(jax.tree.structure(like), leaves), history
        if not saved.get("ended"):
            raise JaxtagError(
                f"{self.path} is from training with other settings or jets: delete it to start afresh"
            )
        return None

    def save(self, tree: Any, history: History, *, finished: bool) -> None:
        if not is_first_process():
            return
        if self.path.exists():
            _, saved, is_own = self._stored()
            if not (is_own or saved.get("ended")):
                print(
                    f"Another training has taken {self.path}, so epoch {max(map(len, history))} has no checkpoint"
                )
                return
            if not is_own:
                set_aside(self.path)
        arrays = {str(index): leaf for index, leaf in enumerate(jax.tree.leaves(tree))}
        record = {"job": self.job.settings, "weights": self.job.weights, "history": history}
        write_tensors(self.path, *FORMAT, arrays, record | {"ended": "finished" * finished})

    def mark_diverged(self) -> None:
        """It keeps its best weights, but no longer stands in the way of other settings."""
        if is_first_process() and self.path.exists():
            arrays, saved, is_own = self._stored()
            if is_own:
                write_tensors(self.path, *FORMAT, arrays, saved | {"ended": "diverged"})


def discard_finished(checkpoint: Path) -> None:
    """Delete a checkpoint once its training's taggers are saved.

    Args:
        checkpoint: The file. That of another run, still under way, is left alone.
    """
    if checkpoint.exists() and read_tensors(checkpoint, *FORMAT)[1].get("ended") == "finished":
        checkpoint.unlink(missing_ok=True)
