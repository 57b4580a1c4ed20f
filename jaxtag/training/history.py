"""The numbers of each epoch of a training, and callbacks that write them down."""

import csv
import io
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike
from jaxtag._utils.writing import atomic_path, make_writable_folder
from jaxtag.devices import is_first_process


class Epoch(NamedTuple):
    """What a callback gets after each epoch. A resumed training first repeats the epochs that are done."""

    epoch: int
    """Counted from 1. A BDT reports once, with its number of trees."""
    seed: int
    """That of the training, since several may run together."""
    train_loss: float
    """The weighted mean over the epoch's steps."""
    validation_loss: float
    """The weighted mean after the epoch."""
    validation_auc: float
    """For more than two classes, the mean AUC of each against the rest."""
    learning_rate: float
    """That of the epoch's last step. It is NaN for a finished optax optimiser, which has its own."""
    seconds: float
    """The time that the epoch took, with any compilation."""


Callback = Callable[[Epoch], object]


class CsvLog:
    """A callback that keeps a CSV file with a row for each epoch so far.

    Args:
        path: The file. One that is there from another training is renamed, and kept.
    """

    def __init__(self, path: PathLike) -> None:
        self.path, self._text = Path(path).expanduser(), io.StringIO()
        csv.writer(self._text).writerow(Epoch._fields)
        self._is_own = False

    def __call__(self, epoch: Epoch) -> None:
        csv.writer(self._text).writerow(f"{x:.6g}" if isinstance(x, float) else x for x in epoch)
        if not is_first_process():
            return
        content = self._text.getvalue().encode()
        self._is_own = (
            self._is_own or not self.path.exists() or self.path.read_bytes().startswith(content)
        )
        with atomic_path(self.path, keep_earlier=not self._is_own) as new:
            new.write_bytes(content)
        self._is_own = True


class TensorBoardLog:
    """A callback that writes each epoch's numbers for TensorBoard. It needs ``pip install tensorboardX``.

    Args:
        folder: The folder for ``tensorboard --logdir``. Each seed is a run in it.
    """

    def __init__(self, folder: PathLike) -> None:
        try:
            from tensorboardX import FileWriter
        except ImportError as error:
            raise JaxtagError("logging for TensorBoard needs: pip install tensorboardX") from error
        self.folder, self._writer = Path(folder).expanduser().absolute(), FileWriter
        make_writable_folder(self.folder)

    def __call__(self, epoch: Epoch) -> None:
        from tensorboardX.summary import scalar

        if is_first_process():
            writer = self._writer(
                str(self.folder / f"seed{epoch.seed}"), filename_suffix=f".{epoch.epoch:06}"
            )
            for name in Epoch._fields[2:]:
                writer.add_summary(scalar(name, getattr(epoch, name)), epoch.epoch)
            writer.close()
