"""From a file's columns as they are stored, to a list of absolute momenta for each jet.

Each step is switched on by names in ``--columns``. A known set only supplies such names.
"""

from dataclasses import replace
from typing import NamedTuple

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.source import Source
from jaxtag.data.options import AXIS, RELATIVE, ReadOptions, axis_names
from jaxtag.data.reshaping.known import Known, recognise
from jaxtag.data.reshaping.last_axis import name_last_axes
from jaxtag.data.reshaping.links import jets_of_events
from jaxtag.data.reshaping.relative import absolute_momenta

SIZES = ("pt", "px", "pt_share", "q_over_p")
DIRECTIONS = ("eta", "rapidity", "deta", "py", "phi", "dphi", "pz")


class Reshaped(NamedTuple):
    source: Source
    options: ReadOptions
    """Its ``columns`` are those of this source."""
    remarks: list[str]
    groups: tuple[str, ...]
    """As for `Known`."""


def reshape(source: Source, options: ReadOptions) -> Reshaped:
    # A tagger's extra column may have a name such as deta, and is then only renamed.
    inputs = {*options.particle_inputs, *options.jet_inputs} & {*RELATIVE, *AXIS}
    extras = {ours: x for ours, x in options.columns.items() if ours in inputs}
    own = {ours: x for ours, x in options.columns.items() if ours not in inputs}
    named = [name for key in own for name in axis_names(key)]
    has_own_layout = sum(name in (*SIZES, *DIRECTIONS) for name in named) >= 3
    known = (None if has_own_layout else recognise(source, options)) or Known(source.format, {})
    tree, wanted = source.provenance.get("tree"), options.collection
    if tree and wanted not in (None, tree, known.provenance.get("collection")):
        raise JaxtagError(f"it has no tree or known jet collection {wanted!r}")
    renamed = {theirs for key, theirs in options.columns.items() if "," in key}
    columns = {
        key: theirs
        for key, theirs in known.columns.items()
        if key not in (*options.ignore, *named) and theirs not in renamed
    } | own

    source = replace(source, format=known.name, provenance=source.provenance | known.provenance)
    source, columns = name_last_axes(source, columns)
    source, columns = jets_of_events(source, columns)
    source, columns, remarks = absolute_momenta(source, columns, options.ignore)
    options = replace(options, columns=columns | extras, mev=options.mev or known.mev)
    return Reshaped(source, options, [*known.remarks, *remarks], known.groups)
