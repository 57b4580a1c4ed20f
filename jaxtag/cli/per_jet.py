"""What ``features`` and ``score`` share: a table with one row per jet, in the order of the files."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxtag._utils.errors import concerning, counting_jets_from
from jaxtag.cli.output import new_output, prepare_output
from jaxtag.cli.reading import make_reader

if TYPE_CHECKING:
    from jaxtag.data import JetFile
    from jaxtag.jets import Jets

COPIED = ("label", "weight", "event")
MOST_NAMES = 8


def write_table(
    options: argparse.Namespace,
    compute: Callable[["JetFile", "Jets"], dict[str, Any]],
    other_inputs: Sequence[Path] = (),
    columns: Any = None,
) -> None:
    """``columns`` names any extra columns to read, as its ``particle_inputs`` and ``jet_inputs``."""

    from jaxtag.data.columns import check_format, write_columns
    from jaxtag.data.table import join_column
    from jaxtag.devices import is_first_process, prepare_command

    check_format(options.output)
    output = prepare_output(options.output, inputs=[*options.files, *other_inputs])
    prepare_command()
    tables, numberings = [], set()
    for file, chunk in make_reader(options, columns or options):
        with concerning(file.path), counting_jets_from(file.jets_read - len(chunk)):
            table = compute(file, chunk.jets)
        if "label" in chunk.columns:
            numberings.add(tuple(file.classes or ()))
        tables.append(
            table | {name: chunk.columns[name] for name in COPIED if name in chunk.columns}
        )

    if len(numberings) > 1:
        print("Left out label, since the files number their classes differently")
        tables = [{name: x for name, x in table.items() if name != "label"} for table in tables]
    elif any(numberings):
        print(
            "The labels are",
            ", ".join(f"{i} for {name}" for i, name in enumerate(numberings.pop())),
        )
    shared = [name for name in tables[0] if all(name in table for table in tables)]
    if partial := sorted({name for table in tables for name in table} - set(shared)):
        print(f"Left out {', '.join(partial)}, which only some of the files have")
    table = {name: join_column([table.pop(name) for table in tables]) for name in shared}
    if is_first_process():
        with new_output(output) as new:
            write_columns(new, table)
        names = ", ".join(shared) if len(shared) <= MOST_NAMES else f"{len(shared)} columns"
        print(f"Wrote {names} for {len(table[shared[0]]):,} jets to {output}")
