"""The trained taggers that ship with jaxtag, as files beside this one. ``docs/pretrained.md`` has their cards."""

from pathlib import Path

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike

PREFIX = "pretrained:"
PRETRAINED = ("top", "quark-gluon")
TAGGER_HELP = f"a tagger's file, or {' or '.join(PREFIX + x for x in PRETRAINED)}"


def tagger_path(path: PathLike) -> Path:
    """The file of ``pretrained:NAME``, or any other path as it is."""
    if not str(path).startswith(PREFIX):
        return Path(path)
    if (name := str(path).removeprefix(PREFIX)) not in PRETRAINED:
        choices = " and ".join(PREFIX + x for x in PRETRAINED)
        raise JaxtagError(f"there is no {path}: the pretrained taggers are {choices}")
    return Path(__file__).with_name(f"{name}.tagger")


def require_free_name(path: PathLike) -> None:
    """Refuse to save a tagger under a name that would load a pretrained one."""
    if str(Path(path)).startswith(PREFIX):
        raise JaxtagError(
            f"names that begin with {PREFIX} are jaxtag's own: choose another than {path}"
        )
