"""The ``jaxtag`` command. Subcommands import what they need when they run, so help is instant."""

from collections.abc import Sequence

from jaxtag import __version__
from jaxtag.cli import (
    calibrate,
    convert,
    download,
    evaluate,
    export,
    features,
    info,
    score,
    simulate,
    train,
)
from jaxtag.scripting.running import Parser, run_command


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(prog="jaxtag", description="Jet tagging at the LHC in JAX.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (
        simulate,
        download,
        info,
        convert,
        features,
        train,
        calibrate,
        score,
        evaluate,
        export,
    ):
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    return run_command(lambda: options.run(options))
