"""The DeepTop paper's studies, each composed from the run's samples and taggers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import jaxtag
from experiments.deeptop_run import CLASSES, RADIUS, Run
from jaxtag.simulation import Calorimeter, FatJetSelection, PtWindow, highest_forward_pt
from jaxtag.simulation.fat_jet_samples import TOP_MASS

FORWARD = FatJetSelection(min_eta=2.0, max_eta=3.5)
FORWARD_CALORIMETER = Calorimeter(max_eta=5.0, eta_cells=100)
PAPER_WINDOW = PtWindow(350, 450)
SHIFTED_MASSES = (130.0, 150.0, 200.0, 220.0)
HARDENING = 0.1
SEEDS = 4
SIZE_FRACTIONS, FEWEST_JETS = (64, 16, 4, 1), 10


def image_mass(run: Run) -> jaxtag.report.Section:
    """Figure 2."""
    window = run.samples[0].pt
    window = window if window.low <= highest_forward_pt(FORWARD.min_eta) else PAPER_WINDOW
    samples = (
        replace(x, pt=window, detector=FORWARD_CALORIMETER, selection=FORWARD) for x in run.samples
    )
    forward = run.simulate(
        [jaxtag.simulation.Request(x, run.preset.extra_jets, "test") for x in samples]
    )
    return jaxtag.studies.image_mass_section(
        {
            "|η| < 1": {
                name: run.data["test"].of_class(label)
                for name, label in zip(CLASSES, (1, 0), strict=True)
            },
            "|η| > 2": {
                name: table.to_jets() for name, table in zip(CLASSES, forward, strict=True)
            },
        },
        note=f"The forward jets have {window} GeV and |η| < {FORWARD.max_eta:g}, "
        f"with towers to |η| = {FORWARD_CALORIMETER.max_eta:g}.",
    )


def scan(run: Run) -> jaxtag.report.Section:
    """Table 1 and figure 3; and for figure 8, both kinds of image with several seeds."""
    jets, inputs = run.preset.scan_jets, run.taggers["deeptop_full"].inputs
    repeats = {
        name: run.train(f"studies/{name}", run.taggers[name], jets=jets, seeds=SEEDS)
        for name in ("deeptop_minimal", "deeptop_full")
    }
    (default, _), *others = jaxtag.studies.architectures().items()
    networks = {default: repeats["deeptop_full"][0]} | {
        name: run.train(f"studies/{name}", jaxtag.Tagger(inputs, model), jets=jets)[0]
        for name, model in others
    }
    main_jets = run.preset.jets["train"]
    fewer = f"That is fewer than the main taggers' {2 * main_jets:,}, to save time. " * (
        jets < main_jets
    )
    return jaxtag.studies.scan_section(
        networks,
        run.data["test"],
        default_colour=jaxtag.report.style.TAGGER_COLOURS["deeptop_full"],
        repeats=repeats,
        note=f"{fewer}The scan uses fully preprocessed images.",
    )


def activations(run: Run) -> jaxtag.report.Section:
    """Figures 5 and 6."""
    return jaxtag.studies.activations_section(
        "deeptop_full", run.taggers["deeptop_full"], run.data["test"]
    )


def pearson(run: Run) -> jaxtag.report.Section:
    """Figure 7."""
    return jaxtag.studies.pearson_section(
        "deeptop_full", run.taggers["deeptop_full"], run.data["test"]
    )


def learned(run: Run) -> jaxtag.report.Section:
    """Figure 9 and appendix A."""
    test, inputs = run.data["test"], jaxtag.inputs.features
    names = dict.fromkeys(("m", "tau32", *inputs.SOFTDROP, *inputs.HEPTOPTAGGER))
    table = jaxtag.substructure.features(test.jets, list(names), radius=RADIUS)
    taggers = {name: run.taggers[name] for name in ("deeptop_full", "mother_of_taggers")}
    return jaxtag.studies.learned_section(taggers, test, table)


def signals(run: Run) -> jaxtag.report.Section:
    """Section 3: two prongs at the top's mass, and three at other masses."""
    top, test = run.samples[0], run.data["test"]
    samples = [
        replace(top, process="wprime"),
        *(replace(top, mass=mass) for mass in SHIFTED_MASSES),
    ]
    tables = run.simulate(
        [jaxtag.simulation.Request(x, run.preset.extra_jets, "test") for x in samples]
    )
    wprime, *shifted = (table.to_jets() for table in tables)
    return jaxtag.studies.signals_section(
        run.taggers,
        run.data["validation"],
        dict(zip(SHIFTED_MASSES, shifted, strict=True)) | {TOP_MASS: test.of_class(1)},
        {f"{TOP_MASS:g} GeV W′ jets": wprime, "QCD jets": test.of_class(0)},
        nominal_mass=TOP_MASS,
        signal="top",
    )


def cutoff(run: Run) -> jaxtag.report.Section:
    """Appendix B."""
    retrained = {
        threshold: run.train(
            f"studies/threshold={threshold:g}",
            _with_inputs(run.taggers["deeptop_minimal"], threshold=threshold),
            jets=run.preset.scan_jets,
        )[0]
        for threshold in jaxtag.studies.cutoff.THRESHOLDS
    }
    return jaxtag.studies.cutoff_section(
        run.taggers, run.data["test"], {"deeptop_minimal": retrained}
    )


def energy_scale(run: Run) -> jaxtag.report.Section:
    """The plain network, and one hardened by training on smeared energies, beside the BDTs."""
    (hardened,) = run.train(
        "deeptop_hardened", _with_inputs(run.taggers["deeptop_minimal"], energy_jitter=HARDENING)
    )
    taggers = {"deeptop_minimal": run.taggers["deeptop_minimal"], "deeptop_hardened": hardened}
    taggers |= {name: run.taggers[name] for name in ("softdrop_bdt", "mother_of_taggers")}
    return jaxtag.studies.energy_scale_section(taggers, run.data["validation"], run.data["test"])


def training_size(run: Run) -> jaxtag.report.Section:
    """Beyond the paper: how far more jets, and newer models, take the rejection."""
    most, recipe = run.preset.jets["train"], run.preset.recipe
    series: dict[str, list[jaxtag.Tagger]] = {"deeptop_minimal": [], "pfn": [], "transformer": []}
    for name, taggers in series.items():
        for jets in sorted({max(most // part, FEWEST_JETS) for part in SIZE_FRACTIONS}):
            is_own = jets == most and name in run.taggers | run.modern
            file = name if is_own else f"studies/{name}-{jets}"
            if name in run.taggers:  # the smallest samples get twice the epochs, to converge
                longer = replace(recipe, epochs=recipe.epochs * (2 if jets < most // 4 else 1))
                taggers += run.train(file, run.taggers[name], jets=jets, recipe=longer)
            else:
                taggers += run.train_modern(name, file, jets=jets)
    (short,) = run.train_modern("transformer", "studies/transformer-one-epoch", epochs=1)
    return jaxtag.studies.training_size_section(series, run.data["test"], {"transformer": short})


def _with_inputs(tagger: jaxtag.Tagger, **changes: float) -> jaxtag.Tagger:
    return jaxtag.Tagger(replace(tagger.inputs, **changes), tagger.model)  # type: ignore[type-var]


STUDIES: dict[str, Callable[[Run], jaxtag.report.Section]] = {
    study.__name__.replace("_", "-"): study
    for study in (
        image_mass,
        scan,
        activations,
        pearson,
        learned,
        signals,
        cutoff,
        energy_scale,
        training_size,
    )
}
