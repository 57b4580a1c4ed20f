"""Public datasets by name."""

import logging
from pathlib import Path
from typing import NamedTuple

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import CACHE_ADVICE, cache_folder
from jaxtag._utils.progress import Report, silent
from jaxtag._utils.writing import make_writable_folder

ZENODO = "https://zenodo.org"
BYTES_PER_READ, SECONDS_OF_SILENCE = 2**20, 60


class Dataset(NamedTuple):
    record: int
    file: str
    md5: str
    credit: str


_TOP = "Top Quark Tagging Reference Dataset, by Kasieczka, Plehn, Thompson and Russell"
_QUARK_GLUON = "quark and gluon jets for EnergyFlow"
DATASETS = {
    "top-train": Dataset(2603256, "train.h5", "45663819f47c13724f67eb0fd80bfa5c", _TOP),
    "top-val": Dataset(2603256, "val.h5", "dca4b7248027618f041f9baa86d360fc", _TOP),
    "top-test": Dataset(2603256, "test.h5", "13163479dee30a5fe546e4536cc3d04d", _TOP),
    "qg-pythia": Dataset(
        3164691, "QG_jets.npz", "f5d052f10a79c6e8b9382637aca0ef52", f"Pythia 8 {_QUARK_GLUON}"
    ),
    "qg-herwig": Dataset(
        3066475,
        "QG_jets_herwig_0.npz",
        "a9de310c35c5a83ea592ef93070ff2f3",
        f"Herwig {_QUARK_GLUON}",
    ),
}


def download(name: str, *, mirror: str = ZENODO, report: Report = silent) -> Path:
    """Fetch a public dataset from Zenodo into jaxtag's cache folder.

    A file that is already there is used only if its checksum is right. The environment variable ``JAXTAG_DATA``
    sets the folder.

    Args:
        name: "top-train", "top-val" or "top-test" for the Top Quark Tagging Reference Dataset, or "qg-pythia"
            or "qg-herwig" for one file of EnergyFlow's quark and gluon jets.
        mirror: The address of a server that has the files under the same paths as Zenodo.
        report: Called with the megabytes received, the megabytes in all, and the unit, for a progress bar.

    Returns:
        The path of the file in the cache.

    Example:
        >>> jets = read_jets(download("top-test")).to_jets()
    """
    import pooch

    if name not in DATASETS:
        raise JaxtagError(f"unknown dataset {name!r}: choose from {', '.join(DATASETS)}")
    dataset = DATASETS[name]
    url, folder = (
        f"{mirror.rstrip('/')}/records/{dataset.record}/files/{dataset.file}",
        cache_folder() / f"zenodo-{dataset.record}",
    )
    make_writable_folder(folder, CACHE_ADVICE)
    pooch.get_logger().setLevel(logging.WARNING)
    fetch = pooch.HTTPDownloader(
        _Bar(report), chunk_size=BYTES_PER_READ, timeout=SECONDS_OF_SILENCE
    )
    try:
        return Path(
            pooch.retrieve(url, f"md5:{dataset.md5}", dataset.file, folder, downloader=fetch)
        )
    except OSError as error:
        raise JaxtagError(f"cannot download {url}: {error}") from error
    except ValueError as error:
        raise JaxtagError(
            f"the download of {url} has the wrong checksum, and was discarded"
        ) from error


class _Bar:
    """A `Report` with the methods that Pooch expects of a progress bar."""

    def __init__(self, report: Report) -> None:
        self.report, self.total, self.done = report, 0, 0

    def update(self, size: int) -> None:
        self.done = min(self.done + size, self.total or self.done + size)
        self.report(self.done // 10**6, max(self.total, self.done) // 10**6, "MB")

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        """The bar belongs to the caller."""
