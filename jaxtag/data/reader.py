"""`Reader`: the jets of several files in order, with their labels, showing progress and what is left out."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike
from jaxtag._utils.progress import Report, silent
from jaxtag.data.chunk import Chunk
from jaxtag.data.jet_file import JetFile
from jaxtag.data.layout import some_of
from jaxtag.data.options import ReadOptions
from jaxtag.data.paths import expand


@dataclass(frozen=True)
class Reader:
    """The jets of several files in order, with their labels. Iterating gives each `JetFile` with a chunk of it.

    Attributes:
        files: Files whose jets keep their own labels. Here and below, a folder or a pattern such as
            ``"qcd_*.root"`` stands for its files.
        signal: Files whose jets get the label 1.
        background: Files whose jets get the label 0.
        options: How to read them all.
        progress: Makes a progress bar from a file's name.
        classes: In place of the other files, those of each class by its name. They get the labels 0, 1, 2 and so on.
    """

    files: Sequence[PathLike] = ()
    signal: Sequence[PathLike] = ()
    background: Sequence[PathLike] = ()
    options: ReadOptions = field(default_factory=ReadOptions)
    progress: Callable[[str], AbstractContextManager[Report]] = lambda _: nullcontext(silent)
    classes: Mapping[str, Sequence[PathLike]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("files", "signal", "background"):
            object.__setattr__(self, name, expand(getattr(self, name)))
        object.__setattr__(self, "classes", {name: expand(x) for name, x in self.classes.items()})
        if self.classes and (self.files or self.signal or self.background):
            raise JaxtagError("with --class, give every file under one of the classes")
        for name, paths in self.classes.items():
            if not (paths and re.fullmatch(r"\w[\w.+-]*", name)):
                raise JaxtagError(
                    f"a class needs a name of letters and digits, and then its files, "
                    f"not {name!r} and {len(paths)} files"
                )
        if not self.paths():
            raise JaxtagError("no file was named")
        if (self.options.signal or self.options.background) and not self.files:
            raise JaxtagError(
                "classes are chosen from files with their own labels, not from files given as signal or background"
            )

    def paths(self) -> list[Path]:
        """Return all the files, in the order in which they are read."""
        return [Path(path) for _, paths in self.groups() for path in paths]

    def groups(self) -> list[tuple[int | None, Sequence[PathLike]]]:
        """Return each label that whole files get, or None for their own, with those files."""
        return [
            (None, self.files),
            (1, self.signal),
            (0, self.background),
            *enumerate(self.classes.values()),
        ]

    def __iter__(self) -> Iterator[tuple[JetFile, Chunk]]:
        for file, label in self._opened():
            with self.progress(file.path.name) as report:
                for chunk in file:
                    yield file, self._labelled(chunk, label)
                    report(*file.progress())
            file.show_notes()

    def openings(self) -> Iterator[tuple[JetFile, Chunk]]:
        """Yield each file with its first chunk of jets.

        This finds a fault in the last file without waiting for all the others to be read. A file of
        events without any jet is passed over.
        """
        has_jets = False
        for file, label in self._opened():
            if (chunk := next(iter(file), None)) is not None:
                has_jets = True
                yield file, self._labelled(chunk, label)
        if not has_jets:
            raise JaxtagError(f"no event of {some_of([*map(str, self.paths())])} has a jet")

    def first_chunks(self) -> list[tuple[JetFile, Chunk]]:
        """Return each file with an empty chunk, which shows the file's columns but holds no jets."""
        return [(file, chunk.emptied()) for file, chunk in self.openings()]

    def _opened(self) -> Iterator[tuple[JetFile, int | None]]:
        labels = [label for label, paths in self.groups() for _ in paths]
        unlabelled = replace(
            self.options, signal=(), background=(), ignore=(*self.options.ignore, "label")
        )
        for path, label in zip(self.paths(), labels, strict=True):
            with JetFile(path, self.options if label is None else unlabelled) as file:
                if label is not None:
                    file.classes = list(self.classes) or None
                yield file, label

    def _labelled(self, chunk: Chunk, label: int | None) -> Chunk:
        return (
            chunk
            if label is None
            else replace(
                chunk,
                columns=chunk.columns
                | {"label": np.full(len(chunk), label, np.int8 if label < 2**7 else np.int32)},
            )
        )

    def joinable_classes(self, first_chunks: list[tuple[JetFile, Chunk]]) -> list[str] | None:
        """Check that labels and weights mean the same in all the files, so that their jets can be joined.

        The labelled files must have the same classes in the same order. Among the files that are given for one
        class and those with their own labels, either all or none must have weights.

        Args:
            first_chunks: The result of `first_chunks`.

        Returns:
            The names of the classes, or None if the files do not name them.
        """
        labelled = [file for file, chunk in first_chunks if "label" in chunk.columns]
        for file in labelled:
            if file.classes != labelled[0].classes:
                raise JaxtagError(
                    f"{labelled[0].path} and {file.path} have different classes, or another order of them: "
                    "convert each with --signal-class first"
                )
        # Each class is normalised on its own, so only within one must weights be comparable.
        weighted = {file.path: "weight" in chunk.columns for file, chunk in first_chunks}
        for _, side in self.groups()[1:]:
            kinds = {weighted[Path(x)]: x for x in (*self.files, *side) if x in weighted}
            if len(kinds) == 2:
                raise JaxtagError(
                    f"{kinds[True]} has weights and {kinds[False]} has none: add them, or pass --ignore weight"
                )
        return labelled[0].classes if labelled else None
