"""A user's Pythia command file. Pythia reads "13,000" as 13 and "yse" as off, so every line is checked first."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike, checksum, reading
from jaxtag.simulation.les_houches import LesHouches
from jaxtag.simulation.pythia import quiet_pythia, with_printout

MOST_BYTES = 2**20
SWITCHES = {
    **dict.fromkeys(("on", "true", "yes", "ok", "1"), "on"),
    **dict.fromkeys(("off", "false", "no", "0"), "off"),
}
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
WHOLE_NUMBER = re.compile(r"[-+]?[0-9]+\.?0*")
# A particle's other properties are numbers or switches.
NAMING_PROPERTIES = ("all", "new", "name", "antiname", "names")

# The number of events, the seeds and the printing are jaxtag's business.
IGNORED = re.compile(r"(next|stat|print|random):|init:show")
SOFT_PROCESS = re.compile(r"(softqcd|lowenergyqcd):\w+ = on")
NOT_WITH_FILE = ("beams:frametype", "beams:nskiplhefatinit")
LES_HOUCHES = ("beams:lhef", "beams:frametype = 4")
NEEDS_HOOKS = re.compile(
    r"(jetmatching:merge|merging:do\w+|resonancedecayfilter:filter) = on|powheg:veto = 1"
)


@dataclass(frozen=True)
class Commands:
    """Settings that Pythia accepts, in one spelling, so that comments, spaces and capitals do not change the jets."""

    settings: tuple[str, ...] = ()
    files: tuple[tuple[str, str], ...] = ()
    """The settings that name a file, each with the file's checksum."""
    paths: tuple[tuple[str, Path], ...] = field(default=(), compare=False)
    switches_process_on: bool = field(default=False, compare=False)
    names_events_file: bool = field(default=False, compare=False)
    ignored: tuple[str, ...] = field(default=(), compare=False)

    @classmethod
    def read(cls, source: PathLike | Sequence[str]) -> "Commands":
        if not isinstance(source, str | os.PathLike):
            return cls._parse("\n".join(source), Path())
        path = Path(source).expanduser()
        with reading(path):
            if path.stat().st_size > MOST_BYTES:
                raise JaxtagError("it is over 1 MB, and so no Pythia command file")
            commands = cls._parse(path.read_text("utf-8-sig", "replace"), path.parent)
            if not (commands or commands.names_events_file):
                raise JaxtagError("it holds no settings, such as HardQCD:all = on, in UTF-8 text")
        return commands

    @classmethod
    def _parse(cls, text: str, folder: Path) -> "Commands":
        pythia = quiet_pythia()
        settings, files, ignored, names_events_file = [], {}, [], False
        for number, line in _statements(text):
            name, value = (x.strip() for x in re.split(r"\s*=|\s|$", line + " ", maxsplit=1))
            key = re.sub(":+", ":", name.lower())  # as Pythia reads it
            try:
                if key in ("main:subrun", "include"):
                    raise JaxtagError("one file must hold the settings of one run")
                # Main programs add such settings of their own.
                if key.startswith(("main:", "hepmc")):
                    ignored.append(name)
                    continue
                setting = _checked(pythia, key, value)
                if NEEDS_HOOKS.fullmatch(setting):
                    raise JaxtagError("it needs a main program that jaxtag does not have")
                if IGNORED.match(key):
                    ignored.append(name)
                elif setting.startswith(LES_HOUCHES):
                    names_events_file = True
                elif key == "slha:file":
                    files[key] = (folder / value).absolute()
                else:
                    settings.append(setting)
            except JaxtagError as error:
                raise JaxtagError(f"line {number}, {line!r}: {error}") from None
        return cls(
            tuple(settings),
            tuple((key, checksum(path)) for key, path in files.items()),
            tuple(files.items()),
            pythia.settings.hasHardProc() or any(SOFT_PROCESS.fullmatch(x) for x in settings),
            names_events_file,
            tuple(ignored),
        )

    def __bool__(self) -> bool:
        return bool(self.settings or self.files)

    def checksums(self) -> dict[str, str]:
        return dict(self.files)

    def require_source(self, file: LesHouches | None, name: str | None) -> None:
        """Refuse settings that do not go with the source of the events: a file, a named sample, or themselves."""
        if self.names_events_file and not file:
            raise JaxtagError(
                "give the Les Houches file with --lhe: as Beams:LHEF, every shard would repeat its first events"
            )
        if self.switches_process_on and (file or name):
            raise JaxtagError(
                f"Pythia's settings switch on a process, whose events would mix with those of "
                f"{file.path if file else name}: leave out one of the two"
            )
        if not file:
            return
        if clashes := [x for x in self.settings if x.startswith(NOT_WITH_FILE)]:
            raise JaxtagError(f"the setting {clashes[0]} would leave events of {file.path} unread")
        if file.counterterms not in (None, "PYTHIA8"):
            raise JaxtagError(
                f"{file.path} holds MC@NLO events for {file.counterterms}, not for Pythia 8"
            )
        if file.counterterms and "timeshower:globalrecoil = on" not in self.settings:
            raise JaxtagError(
                f"{file.path} holds MC@NLO events, whose counterterms fit only a shower with the settings that "
                "MadGraph writes for them (TimeShower:globalRecoil = on and others): give those with --pythia"
            )


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each setting without its comments, with the number of its first line. A list in braces may span lines."""
    pending, first, is_commented = "", 0, False
    for number, whole in enumerate(text.splitlines(), 1):
        line = " ".join(re.split("[!#]", whole)[0].split())
        if is_commented or line.startswith("/*"):
            is_commented = "*/" not in line
            continue
        # As in Pythia, a line that starts with a sign is a comment. A quoted one is surely meant as a setting.
        if pending or line[:1].isalnum() or line.startswith(tuple("'\"“‘")):
            pending, first = f"{pending} {line}".strip(), first if pending else number
        if pending and pending.count("{") <= pending.count("}"):
            yield first, pending
            pending = ""
    if pending or is_commented:
        raise JaxtagError(f"a {'{' if pending else '/*'} is never closed")


def _checked(pythia: Any, key: str, value: str) -> str:
    """The setting in its one spelling, once Pythia has accepted it."""
    known = pythia.settings
    if not key[:1].isalnum():
        raise JaxtagError("Pythia would take it for a comment: leave out the quotes")
    if known.isFlag(key):
        if value.lower() not in SWITCHES:
            raise JaxtagError(f"{value!r} is neither on nor off")
        value = SWITCHES[value.lower()]
    elif known.isMode(key):
        if not WHOLE_NUMBER.fullmatch(value):
            raise JaxtagError(f"{value!r} is not a whole number")
        value = str(int(float(value)))
    elif known.isParm(key):
        if not NUMBER.fullmatch(value):
            raise JaxtagError(f"{value!r} is not a plain number, without units or commas")
        value = repr(float(value))
    elif key[:1].isdigit() and key.rpartition(":")[2] not in NAMING_PROPERTIES:
        value = value.lower()
        if not value or not all(x in SWITCHES or NUMBER.fullmatch(x) for x in value.split()):
            raise JaxtagError(f"{value!r} is not on, off, or numbers with spaces between them")
    setting = f"{key} = {value}"
    is_accepted, printout = with_printout(partial(pythia.readString, setting))
    if not is_accepted:
        is_unknown = "not found" in printout
        raise JaxtagError(
            "Pythia does not know this setting"
            if is_unknown
            else "Pythia does not allow this value"
        )
    return setting
