"""Beyond the paper: the mixtures' quark fractions from jet topics, which need no truth labels."""

import numpy as np

from experiments.cwola import figures
from experiments.cwola.run import CHANNELS, NO_ESTIMATE, TRAININGS, Run, model_and_training
from jaxtag.evaluation import Section
from jaxtag.evaluation.style import BLUE, VERMILION, panels
from jaxtag.mixtures import IndistinguishableError, MixtureRoc, Topics

TITLE = "Fractions from jet topics"


def topics_section(run: Run) -> Section:
    mixed, numbers, rows, found = run.data("mixed", "validation"), {}, [], {}
    for name in run.taggers:
        if (training := TRAININGS[model_and_training(name)[1]]) not in (
            TRAININGS["weak"],
            TRAININGS["weak_balanced"],
        ):
            continue
        data, scores = mixed.reweighted(run.factors(mixed, training)), run.score(name, mixed.jets)
        try:
            topics = Topics.of(data.labels, scores, data.weights)
            auc = MixtureRoc(data.roc(scores), topics.first, topics.second).auc()
        except IndistinguishableError:
            continue
        found[name], numbers[name], cells = (topics, data), auc.numbers("auc"), []
        for channel, estimate, truth in zip(
            CHANNELS, topics[:2], run.fractions(training), strict=True
        ):
            numbers[name] |= estimate.numbers(channel) | truth.numbers(f"{channel}_true")
            cells += [str(estimate), str(truth)]
        rows.append([name, *cells, str(auc)])
    if not found:
        return Section(TITLE, [NO_ESTIMATE])

    name = next((x for x in found if x.endswith("balanced")), next(iter(found)))
    (topics, data), test = found[name], run.data("dijet", "test")
    counts, pure = (np.count_nonzero(x.jets.pt, axis=1) for x in (data, test))
    edges = np.arange(0.5, np.quantile(counts, 0.999) + 4, 4)
    shares, errors = topics.distributions(data.labels, counts, edges, data.weights)
    figure, (ax,) = panels(size=(6.4, 4.4))
    for index, (kind, colour) in enumerate((("Quark", BLUE), ("Gluon", VERMILION))):
        own = test.labels == 1 - index
        shape = np.histogram(pure[own], edges, weights=test.weights[own] / test.weights[own].sum())[
            0
        ]
        ax.stairs(shape, edges, color=colour, label=f"Pure {kind.lower()} dijets")
        ax.errorbar(
            (edges[1:] + edges[:-1]) / 2,
            shares[index],
            errors[index],
            fmt="o",
            color=colour,
            label=f"{kind} topic",
        )
    ax.set(xlabel="Constituents", ylabel="Share per bin")
    ax.legend(frameon=False)
    headings = [f"{what}, {figures.TITLES[x]}" for x in CHANNELS for what in ("Estimate", "Truth")]
    return Section(
        TITLE,
        [
            f"Quark fractions from each weak tagger's scores of {len(mixed.jets):,} validation jets, and the AUC that "
            "follows from them, all without truth labels. Errors are statistical. The method takes the highest scores "
            "to be pure quarks and the lowest pure gluons, so where they are not, the fractions lie too close together."
        ],
        [["Tagger", *headings, "Estimated AUC"], *rows],
        {
            "topics": (
                figure,
                f"The mixtures, unmixed with the fractions from {name}, against the pure test samples.",
            )
        },
        numbers,
    )
