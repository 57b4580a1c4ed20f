"""A run's folder. Each piece is written once, so a stopped run resumes and a finished one is safe."""

import base64
import io
import json
import platform
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import jinja2

from jaxtag import __version__
from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike, checksum, reading
from jaxtag._utils.progress import progress_bar
from jaxtag._utils.writing import PARTIAL_SUFFIX, make_writable_folder, write_atomically
from jaxtag.devices import describe_device
from jaxtag.evaluation.section import Section
from jaxtag.taggers import Tagger
from jaxtag.taggers.file import SET_BY_TRAINING, own_observables
from jaxtag.training import discard_finished

CONFIG = "config.json"
PACKAGES = (
    "jax",
    "flax",
    "optax",
    "numpy",
    "numba",
    "scikit-learn",
    "xgboost",
    "pythia8mc",
    "fastjet",
)


class RunFolder:
    """The folder that holds a run's taggers, figures and report, and from which a stopped run resumes.

    The folder must hold no results, or only those of a run with the same settings. Any other is refused.

    Args:
        path: The folder, which is made if it does not exist.
        settings: What defines the run, as JSON values. They are recorded in ``config.json``.
    """

    def __init__(self, path: PathLike, settings: dict[str, Any]) -> None:
        self.path, self.settings = Path(path).expanduser(), json.loads(json.dumps(settings))
        self.sections: dict[str, dict[str, Any]] = {}
        self._used: dict[str, str] = {}
        """The checksum of each tagger that this run has loaded, by its place in the folder."""
        make_writable_folder(self.path)
        names = {item.name for item in self.path.iterdir() if item.suffix != PARTIAL_SUFFIX}
        if names and not (CONFIG in names and "jaxtag" in self._config().get("versions", {})):
            raise JaxtagError(
                f"{self.path} is not empty and is not a run's folder: choose another with --out"
            )
        self.resumed = bool(names - {CONFIG})
        if not self.resumed:
            _write_json(self.path / CONFIG, {"settings": self.settings, **_environment()})
        self._require_own()

    def _config(self) -> dict[str, Any]:
        return _read_json(self.path / CONFIG)

    def _require_own(self) -> None:
        found = self._config()["settings"]
        if differing := [
            key
            for key in found | self.settings
            if not _agrees(found.get(key), self.settings.get(key))
        ]:
            raise JaxtagError(
                f"{self.path} holds a run with other settings ({', '.join(differing)}): choose another with --out"
            )

    def taggers(
        self,
        name: str,
        seeds: Sequence[int],
        fit: Callable[..., list[Tagger]],
        like: Tagger | None = None,
    ) -> list[Tagger]:
        """Load the folder's taggers of one name, and first train any that are missing.

        Args:
            name: The first seed's is ``NAME.tagger``, and the others are in ``seeds/``.
            seeds: One for each tagger.
            fit: Called as ``fit(seeds=..., checkpoint=..., report=...)`` for the missing ones.
            like: A tagger with any code of your own that loading needs.

        Returns:
            The tagger of each seed.
        """
        paths = {
            seed: self.path / (f"seeds/{name}-{seed}.tagger" if index else f"{name}.tagger")
            for index, seed in enumerate(seeds)
        }
        if missing := [seed for seed, path in paths.items() if not path.exists()]:
            for seed in missing:
                make_writable_folder(paths[seed].parent)
            checkpoint = paths[missing[0]].with_suffix(f".{len(missing)}.checkpoint")
            with progress_bar(Path(name).name) as report:
                trained = fit(seeds=missing, checkpoint=checkpoint, report=report)
            self._require_own()  # another run may have begun here while there were no results
            for seed, tagger in zip(missing, trained, strict=True):
                tagger.save(paths[seed])
            discard_finished(checkpoint)
        self._used |= {str(x.relative_to(self.path)): checksum(x) for x in paths.values()}
        own: dict[str, Any] = {}
        if like:
            observables = own_observables(like.inputs)
            own = {"model": like.model, "inputs": like.inputs, "observables": observables}
        loaded = [Tagger.load(path, **own) for path in paths.values()]
        if like and not _agrees(_chosen_settings(loaded[0]), _chosen_settings(like)):
            raise JaxtagError(
                f"{self.path} holds a {name} with other settings: choose another folder with --out"
            )
        return loaded

    def has_section(self, name: str) -> bool:
        """Return whether the folder holds a section of this ``name``, whether or not it is up to date."""
        return self._section_path(name).exists()

    def is_current(self, name: str, added: Sequence[str] = ()) -> bool:
        """Check whether a stored section can be used again.

        Args:
            name: The section's name.
            added: Names of anything further that the section must cover, as they were given to `section`.

        Returns:
            Whether the section exists, covers all that was ``added``, and was made from the taggers that are in
            the folder now.
        """
        if not self.has_section(name):
            return False
        stored = _read_json(self._section_path(name))
        return (
            set(added) <= set(stored.get("added", ()))
            and "taggers" in stored
            and all(
                (self.path / file).exists() and checksum(self.path / file) == digest
                for file, digest in stored["taggers"].items()
            )
        )

    def _section_path(self, name: str) -> Path:
        return self.path / "sections" / f"{name}.json"

    def section(
        self, name: str, build: Callable[[], Section], added: Sequence[str] = ()
    ) -> dict[str, Any]:
        """Add a section to the report, building it only if the folder has none that `is_current`.

        Its figures are saved in the folder as PNG and PDF.

        Args:
            name: The section's name. It is stored as ``sections/NAME.json``.
            build: Called without arguments to make the section.
            added: Names of anything further that the section covers. A stored one that lacks any is built again.

        Returns:
            The section as it is stored, with its title, text, table, captions and numbers.
        """
        path = self._section_path(name)
        if not self.is_current(name, added):
            section = build()
            for stem, (figure, _) in section.figures.items():
                for kind in ("png", "pdf"):
                    picture = io.BytesIO()
                    figure.savefig(picture, format=kind, dpi=150)
                    write_atomically(self.path / f"{stem}.{kind}", picture.getvalue())
            captions = {stem: caption for stem, (_, caption) in section.figures.items()}
            make_writable_folder(path.parent)
            _write_json(
                path,
                vars(section) | {"figures": captions, "added": list(added), "taggers": self._used},
            )
        self.sections.pop(name, None)  # the report follows the order of the latest calls
        self.sections[name] = _read_json(path)
        return self.sections[name]

    def write_report(self, title: str, metrics: dict[str, Any]) -> Path:
        """Write ``metrics.json``, and gather the sections that were added into one self-contained page.

        Args:
            title: The page's title.
            metrics: The content of ``metrics.json``. A number that is not finite is written as null.

        Returns:
            The path of the page, ``report.html``.
        """

        def picture(stem: str) -> str:
            return base64.b64encode((self.path / f"{stem}.png").read_bytes()).decode()

        _write_json(self.path / "metrics.json", metrics)
        pages = jinja2.Environment(
            loader=jinja2.PackageLoader("jaxtag.evaluation", "."), autoescape=True
        )
        page = pages.get_template("report.html").render(
            title=title,
            sections=self.sections,
            picture=picture,
            config=self._config(),
            config_text=json.dumps(self._config(), indent=2),
        )
        write_atomically(self.path / "report.html", page.encode())
        return self.path / "report.html"


def _chosen_settings(tagger: Tagger) -> dict[str, Any]:
    parts = tagger.describe()
    return {
        role: {name: x for name, x in parts[role]["settings"].items() if name not in learned}
        for role, learned in SET_BY_TRAINING.items()
    }


def _agrees(stored: Any, wanted: Any) -> bool:
    """Return whether a stored setting equals the wanted one.

    Keys that only the wanted one has are ignored: they did not exist when the run began, and do not make it
    another run.
    """
    if isinstance(stored, dict) and isinstance(wanted, dict):
        return all(_agrees(value, wanted.get(key)) for key, value in stored.items())
    if isinstance(stored, list) and isinstance(wanted, list):
        return len(stored) == len(wanted) and all(map(_agrees, stored, wanted))
    return bool(stored == wanted)


def _environment() -> dict[str, Any]:
    versions = {"jaxtag": __version__, "python": platform.python_version()}
    return {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "device": describe_device(),
        "versions": versions
        | {x.name: x.version for package in PACKAGES for x in distributions(name=package)},
    }


def _write_json(path: Path, content: Any) -> None:
    """Strict JSON: a number that is not finite becomes null."""
    finite = json.loads(
        json.dumps(content, default=lambda x: x.tolist()), parse_constant=lambda _: None
    )
    write_atomically(path, json.dumps(finite, indent=2).encode() + b"\n")


def _read_json(path: Path) -> dict[str, Any]:
    with reading(path, TypeError):
        return dict(json.loads(path.read_bytes()))
