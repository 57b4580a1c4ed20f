"""What ``features`` and ``score`` share: a table of the jets' values, in the order of the files."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxtag._utils.errors import JaxtagError
from jaxtag.cli.output import add_output_argument, new_output, prepare_output
from jaxtag.cli.reading import make_reader

if TYPE_CHECKING:
    from jaxtag.data import Reader, ReadOptions
    from jaxtag.data.results import Computation, FileResults

MOST_NAMES = 10


def add_table_arguments(parser: argparse.ArgumentParser, stem: str) -> None:
    add_output_argument(parser, f"{stem}.npz|.h5|.csv|.parquet|.root")
    parser.add_argument(
        "--per-event",
        action="store_true",
        help="for Parquet, a row for each event with lists for its jets, as a .root output always has",
    )
    parser.add_argument(
        "--dask", metavar="ADDRESS", help="share the files among this Dask scheduler's workers"
    )


def write_table(
    options: argparse.Namespace,
    start: Callable[[], "Computation"],
    other_inputs: Sequence[Path] = (),
    columns: Any = None,
    tables: bool = False,
) -> None:
    """``start`` makes each file's computation. ``columns`` names any ``particle_inputs`` and ``jet_inputs``."""
    from jaxtag.data.columns import check_format, write_columns
    from jaxtag.data.results import join_results
    from jaxtag.devices import is_first_process, prepare_command

    check_format(options.output, options.per_event)
    if options.dask and getattr(options, "coordinator", None):
        raise JaxtagError("--dask and --coordinator are two ways to share the work: choose one")
    reader = make_reader(options, columns or options, tables=tables)
    paths = reader.paths()
    output = prepare_output(options.output, inputs=[*paths, *other_inputs])
    prepare_command()
    results = []
    work = _on_cluster(reader, start, options.dask) if options.dask else _here(reader, start)
    for path, result in zip(paths, work, strict=True):
        results.append(result)
        for remark in result.remarks:
            print(f"{path}: {remark}")

    per_event = options.per_event or output.suffix.lower() == ".root"
    table, jets = join_results([*map(str, paths)], results, per_event=per_event)
    if is_first_process():
        with new_output(output) as new:
            write_columns(new, table)
        names = ", ".join(table) if len(table) <= MOST_NAMES else f"{len(table)} columns"
        rows = len(table["entry"])
        events = f" in {rows:,} events" * (per_event and any(x.events for x in results))
        print(f"Wrote {names} for {jets:,} jets{events} to {output}")


def _here(reader: "Reader", start: Callable[[], "Computation"]) -> Iterator["FileResults"]:
    from jaxtag.data.results import compute_file

    for path in reader.paths():
        with reader.progress(path.name) as report:
            results = compute_file(path, reader.options, start(), report)
        yield results


def _on_cluster(
    reader: "Reader", start: Callable[[], "Computation"], address: str
) -> Iterator["FileResults"]:
    from jaxtag._utils.cluster import dask_executor

    with dask_executor(address, "a file's task for good") as (executor, _):
        tasks = [
            executor.submit(_on_worker, path.absolute(), reader.options, start)
            for path in reader.paths()
        ]
        with reader.progress("Files") as report:
            for done, task in enumerate(tasks, start=1):
                yield task.result()
                report(done, len(tasks), "files")


def _on_worker(
    path: Path, options: "ReadOptions", start: Callable[[], "Computation"]
) -> "FileResults":
    from jaxtag.data.results import compute_file

    return compute_file(path, options, start())
