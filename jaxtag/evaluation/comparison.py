"""Comparing taggers on the same labelled jets, in a run's folder."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from jaxtag._utils.errors import JaxtagError, concerning, counting_jets_from
from jaxtag._utils.files import PathLike
from jaxtag._utils.progress import Report, silent
from jaxtag.data.columns import write_columns
from jaxtag.data.labelled import Labelled, in_blocks
from jaxtag.data.layout import BACKGROUND_CLASS
from jaxtag.evaluation.checks import inputs_section, overtraining_section
from jaxtag.evaluation.classes import classes_section
from jaxtag.evaluation.kinematic_dependence import pt_section
from jaxtag.evaluation.performance import performance_section
from jaxtag.evaluation.run_folder import RunFolder
from jaxtag.evaluation.sculpting import sculpting_section
from jaxtag.evaluation.section import Section
from jaxtag.evaluation.working_points import working_point_sections
from jaxtag.jets.kinematics import host_axes
from jaxtag.metrics.working_points import USUAL_TARGETS, Target, require_rising
from jaxtag.taggers import DomainCheck, Tagger
from jaxtag.taggers.balancing.difference import (
    Kinematics,
    counted_jets,
    kinematic_difference,
    kinematics_from,
)
from jaxtag.taggers.calibration import Quantities
from jaxtag.taggers.seen import Keys, enough_are_fresh, keys_for

COLUMNS = ("label", "weight", "pt", "m", "in_figures")
NOTABLE_FACTOR, FEWEST_JETS_TO_COMPARE = 1.05, 50
SEEN_MARK = " (on training jets)"
Table = dict[str, np.ndarray]


def evaluate(
    taggers: Mapping[str, Tagger],
    data: Labelled,
    folder: PathLike,
    *,
    background: str | None = None,
    working_points: Sequence[Target] = USUAL_TARGETS,
    pt_edges: Sequence[float] = (),
    binned_by: Sequence[str] = (),
    any_jets: bool = False,
    report: Report = silent,
) -> dict[str, Any]:
    """Compare taggers on labelled jets, and write a report.

    Jets unlike a tagger's training jets are refused, unless ``any_jets``. Empty jets are left out of
    the figures, and so are jets that any of the taggers was trained or chosen on. Where that cannot
    be done, the tagger's figures are marked. The remarks on all that are printed, and under ``remarks``.

    Args:
        taggers: Trained taggers of the same classes, by name.
        data: The test jets.
        folder: Where ``report.html``, ``metrics.json``, the figures and ``scores.npz`` go.
        background: With more than two classes, the one that the others' ROC curves are against. By
            default it is the one named QCD or background, or else the first.
        working_points: The mistag rates or efficiencies to find thresholds for. By default, mistag rates of 10%,
            1% and 0.1%.
        pt_edges: The edges in GeV between the bins of pT that get their own thresholds. By default the bins
            hold equal numbers of jets.
        binned_by: Observables or jet columns to draw the efficiency and mistag rate against, besides pT and η.
        any_jets: Whether to accept jets unlike a tagger's training jets.
        report: Called with the work done, for a progress bar.

    Returns:
        What ``metrics.json`` holds.
    """
    if taken := set(taggers) & set(COLUMNS):
        raise JaxtagError(
            f"{taken.pop()!r} is the name of a column of the scores: give the tagger another"
        )
    first, *_ = taggers.values()
    classes, is_named, data = first.classes, bool(data.classes), data.numbered_as(first.classes)
    against = _background(classes, background, np.unique(data.labels).tolist())
    require_rising(pt_edges)
    binned, sculpted, quantities = _quantities(taggers, binned_by, data)
    table, keys, kinematics, remarks = _score(taggers, data, any_jets, report)
    table |= {
        name: quantities[name]
        for name in ("pt", "m")
        if name in quantities and kinematics is not None
    }
    if len(classes) > 2 and not is_named and not all(map(str.isdecimal, classes)):
        remarks.append(f"The labels 0, 1, 2 and so on are taken to mean {', '.join(classes)}.")
    table["in_figures"], overlap, more_remarks = _choose_jets(taggers, table["label"], keys)
    remarks += more_remarks + _remarks_on_sample(
        data, table["in_figures"], next(iter(keys.values())), kinematics
    )
    used = {name: values[table["in_figures"]] for name, values in table.items()}
    titles = {name: name + SEEN_MARK * overlap[name]["on_training_jets"] for name in taggers}
    scores, labels, weights = (
        {titles[x]: used[x] for x in taggers},
        used["label"],
        used.get("weight"),
    )
    if len(classes) == 2:
        performance = performance_section(scores, labels, weights)
    else:
        performance = classes_section(scores, labels, classes, against, weights)
        performance.text.append(
            f"The other sections set all the other classes together against {classes[against]}."
        )
        scores, labels = (
            {name: 1 - x[:, against].astype(float) for name, x in scores.items()},
            1 * (labels != against),
        )
    remarks += [
        f"{name} gives the background the higher scores: its signal may have been the other class."
        for name, title in titles.items()
        if performance.numbers[title]["auc"] < 0.5 - 3 * performance.numbers[title]["auc_error"]
    ]
    performance.text.extend(remarks)

    # Only now that nothing can fail for the jets' sake is the folder made.
    settings: dict[str, Any] = {
        "taggers": [[name, x.describe()] for name, x in taggers.items()],
        "jets": [zlib.crc32(np.ascontiguousarray(x).data) for x in table.values()],
    } | ({"background": classes[against]} if len(classes) > 2 else {})
    choices = {
        "working_points": list(working_points),
        "pt_edges": list(pt_edges),
        "binned_by": list(binned_by),
    }
    run = RunFolder(folder, settings | choices)
    for name in taggers:
        table |= first.score_columns(table.pop(name), name)
    write_columns(Path(run.path, "scores.npz"), table)
    weights = np.ones(len(labels)) if weights is None else weights
    titled = {titles[name]: x for name, x in taggers.items()}

    def of(names: Sequence[str]) -> Table:
        return {name: quantities[name][table["in_figures"]] for name in names}

    stored = {title: x.working_points for title, x in titled.items()}
    sections: dict[str, Section] = {"performance": performance}
    sections |= working_point_sections(
        scores, labels, weights, of(binned), working_points, pt_edges, stored
    )
    if "pt" in used:
        sections["rejection_against_pt"] = pt_section(scores, labels, used["pt"], weights)
    if sculpted:
        sections["mass_sculpting"] = sculpting_section(
            scores, labels, of(sculpted), weights, working_points
        )
    sections["training"] = overtraining_section(titled, scores, labels, weights)
    sections["inputs"] = inputs_section(taggers, data)
    numbers = {name: run.section(name, lambda x=x: x)["numbers"] for name, x in sections.items()}  # type: ignore[misc]
    figures, points = numbers.pop("performance"), numbers.pop("working_points")
    studies = {name: x for name, x in numbers.items() if x}
    metrics = {
        "taggers": {name: figures[x] | overlap[name] | points[x] for name, x in titles.items()},
        "studies": _by_name(studies, {title: name for name, title in titles.items()}),
        "remarks": remarks,
        **({"classes": list(classes), "background": classes[against]} if len(classes) > 2 else {}),
    }
    run.write_report("Comparison of taggers", metrics)
    for remark in remarks:
        print(remark)
    return metrics


def _background(classes: Sequence[str], chosen: str | None, present: Sequence[int]) -> int:
    names = [classes[x] for x in present]
    if chosen is not None and (len(classes) == 2 or chosen not in names):
        raise JaxtagError(
            f"{chosen!r} cannot be the background: that is chosen among more than two classes, "
            f"and these jets have {', '.join(names)}"
        )
    return classes.index(chosen or next(filter(BACKGROUND_CLASS.fullmatch, names), names[0]))


def _quantities(
    taggers: Mapping[str, Tagger], binned_by: Sequence[str], data: Labelled
) -> tuple[list[str], list[str], Table]:
    """The names to draw the rates against, those whose sculpting is shown, and every jet's values of all."""
    first = max(taggers.values(), key=lambda x: x.inputs.reads_constituents)
    has_momenta = first.inputs.reads_constituents
    flattened = [x.decorrelation.quantities.names[0] for x in taggers.values() if x.decorrelation]
    binned = list(dict.fromkeys([*["pt", "eta"] * has_momenta, *binned_by]))
    sculpted = list(dict.fromkeys([*flattened, *["m", "m_sd"] * has_momenta]))
    wanted = Quantities.for_tagger(first, [*binned, *sculpted])
    values = wanted.of_all(data.jets).T if wanted.names else ()
    return binned, sculpted, dict(zip(wanted.names, values, strict=True))


def _in_order(scores: np.ndarray, own: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """A tagger's scores, for the classes in the order of the first tagger's."""
    if set(own) == set(classes):
        order = [own.index(name) for name in classes]
        return scores[:, order] if len(order) > 2 else scores if order[1] else 1 - scores
    if len(own) == len(classes) == 2:
        return scores
    raise JaxtagError(
        f"its classes are {', '.join(own)}, and those of the first tagger {', '.join(classes)}: evaluate them apart"
    )


def _score(
    taggers: Mapping[str, Tagger], data: Labelled, any_jets: bool, report: Report
) -> tuple[Table, dict[str, Keys], Kinematics | None, list[str]]:
    """Every jet's scores, label and weight; its key for each tagger; any pT and η; and remarks on the jets."""
    labels = data.class_numbers()
    checks = {
        name: DomainCheck(x.domain, inputs=x.inputs, any_jets=any_jets)
        for name, x in taggers.items()
    }
    blocks: list[Table] = []
    keys: dict[str, list[Keys]] = {name: [] for name in taggers}
    axes, unseen = [], dict.fromkeys(taggers, 0)
    for rows, jets in in_blocks(data.jets):
        blocks.append({})
        axes.append(host_axes(jets))
        classes = {
            int(x): jets[labels[rows] == x] for x in np.unique(labels[rows])
        }  # any may be of another kind
        for name, tagger in taggers.items():
            with concerning(name), counting_jets_from(int(rows[0])):
                keys[name].append(keys_for(tagger.inputs, jets))
                for group, part in classes.items():
                    checks[name](part, group)
                scores, left_out = tagger.score_and_count(jets)
                blocks[-1][name] = _in_order(scores, tagger.classes, data.class_names())
            unseen[name] += left_out.sum()
        report(int(rows[-1]) + 1, len(data.jets), "jets")
    table = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    table["label"] = np.asarray(data.labels)
    if data.weights is not None:
        table["weight"] = np.asarray(data.weights)
    remarks = [f"{name}: {text}." for name, check in checks.items() if (text := check.remark())]
    remarks += [
        f"{n:,} constituents lie outside what {name} sees." for name, n in unseen.items() if n
    ]
    has_momenta = any(x.inputs.reads_constituents for x in taggers.values())
    kinematics = kinematics_from(np.hstack(axes)) if has_momenta else None
    return table, {name: np.concatenate(x) for name, x in keys.items()}, kinematics, remarks


def _choose_jets(
    taggers: Mapping[str, Tagger], labels: Int[np.ndarray, " jets"], keys: Mapping[str, Keys]
) -> tuple[Bool[np.ndarray, " jets"], dict[str, dict[str, Any]], list[str]]:
    """The jets for the figures, the same for all taggers; each tagger's overlap with its training; and remarks."""
    filled = np.all([x != 0 for x in keys.values()], axis=0)
    remarks = [f"{(~filled).sum():,} jets have no constituents, and are left out."] * (
        not filled.all()
    )
    records = {name: x.seen_jets for name, x in taggers.items() if x.seen_jets is not None}
    seen = {name: record.recognises(keys[name]) for name, record in records.items()}
    fresh = filled.copy()
    for name, record in records.items():
        if record.share == 1:  # of a larger training, only some jets could be left out
            fresh &= ~seen[name]
    leaves_out = enough_are_fresh(labels, fresh)

    overlap: dict[str, dict[str, Any]] = {}
    for name, tagger in taggers.items():
        if not tagger.has_all_jets_on_record:
            remarks.append(
                f"{name} has no record of some or all of its training jets, which may be among these."
            )
        if name not in records:
            overlap[name] = {"training_jets_found": None, "on_training_jets": False}
            continue
        is_whole = records[name].share == 1
        found = min(round(seen[name].sum() / records[name].share), len(labels))
        marked = found > 0 and not (is_whole and leaves_out)
        overlap[name] = {"training_jets_found": found, "on_training_jets": marked}
        if found:
            outcome = (
                "its figures here are too good" if marked else "they are left out of all figures"
            )
            remarks.append(
                f"{name} was trained or chosen on {'' if is_whole else 'about '}{found:,} "
                f"of these {len(labels):,} jets, so {outcome}."
            )
    return fresh if leaves_out else filled, overlap, remarks


def _remarks_on_sample(
    data: Labelled, used: Bool[np.ndarray, " jets"], keys: Keys, kinematics: Kinematics | None
) -> list[str]:
    """What makes the figures of any tagger on these jets mean less than they seem to."""
    counted = data.reweighted(1.0 * used)
    remarks = counted.remarks_on_weights()
    if kinematics is None:
        return remarks
    _, copies = np.unique(keys[used], return_counts=True)
    if (factor := np.sqrt(np.sum(copies**2) / max(copies.sum(), 1))) > NOTABLE_FACTOR:
        remarks.append(
            f"{copies.sum() - len(copies):,} jets repeat others, "
            f"so the true errors are about {factor:.2g} times those shown."
        )
    if min(map(np.sum, counted_jets(counted))) >= FEWEST_JETS_TO_COMPARE:
        try:
            difference = kinematic_difference(
                counted.without_negative_weights("absolute"), kinematics
            )
        except JaxtagError:  # a few weights outweigh the rest, as has been said
            return remarks
        if difference.is_significant():
            remarks.append(
                f"The test classes differ, which a tagger can profit from: {difference}."
            )
    return remarks


def _by_name(numbers: Any, names: Mapping[str, str]) -> Any:
    """The same nested numbers, under the taggers' names in place of their titles."""
    if not isinstance(numbers, dict):
        return numbers
    return {names.get(key, key): _by_name(value, names) for key, value in numbers.items()}
