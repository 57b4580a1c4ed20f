"""Training on two mixtures, and judging without truth labels whether anything was learned."""

from typing import Any

import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.labelled import Labelled
from jaxtag.metrics import Estimate
from jaxtag.taggers import ConstantScoresError, Tagger
from jaxtag.taggers.balancing.balance import Balance
from jaxtag.taggers.balancing.difference import jet_kinematics, kinematic_difference

SIGMAS = 4.0  # more than usual, since the best of many epochs is chosen on the same jets


class IndistinguishableError(JaxtagError):
    """The mixtures are the same, or their fractions are too close to learn from, or reversed."""


def fit_on_mixtures(
    tagger: Tagger,
    train: Labelled,
    validation: Labelled,
    *,
    balance: bool = True,
    seed: int = 0,
    **settings: Any,
) -> Tagger:
    """`Tagger.fit` for mixtures, by default with pT and η balanced between them.

    A tagger is returned only if it tells the validation mixtures apart once they are so balanced.
    Its provenance has the differences that were found, under ``mixtures``.
    """
    return fit_seeds_on_mixtures(
        tagger, train, validation, balance=balance, seeds=[seed], **settings
    )[0]


def fit_seeds_on_mixtures(
    tagger: Tagger, train: Labelled, validation: Labelled, *, balance: bool = True, **settings: Any
) -> list[Tagger]:
    """The same for `Tagger.fit_seeds`. Every one of the taggers must tell the mixtures apart."""
    if len(train.class_names()) != 2:
        raise JaxtagError(f"weak supervision takes two mixtures, not {len(train.class_names())}")
    kinematics = jet_kinematics(train.jets)
    weights = Balance.fit(train, kinematics)
    balanced, judge = weights.apply(train, kinematics), weights.apply(validation)
    found = {
        name: kinematic_difference(x, kinematics)
        for name, x in (("before", train), ("after", balanced))
    }
    # What balancing surely leaves of pT and η is no credit to a tagger. Constant scores have no error of their own.
    baseline = max(0.5, found["after"].auc.value - 2 * found["after"].auc.error)
    least_error = np.sqrt((1 / np.bincount(np.asarray(validation.labels, int))).sum() / 12)

    def too_alike(outcome: str) -> IndistinguishableError:
        return IndistinguishableError(
            f"the mixtures are identical, or too alike to learn from at this size: {outcome}"
        )

    def judged(trained: Tagger) -> Tagger:
        if balance:
            auc = Estimate.from_numbers(trained.provenance, "validation_auc")
        else:
            auc = judge.roc(trained.score(validation.jets, any_jets=True)).auc()
        if auc.value - baseline <= SIGMAS * max(auc.error, least_error):
            raise too_alike(
                f"with pT and η balanced, the tagger separates {len(validation.jets):,} validation jets "
                f"with AUC {auc}, not clearly above {baseline:.3g}"
            )
        return trained.with_provenance(
            mixtures={
                "balanced": balance,
                **auc.numbers("validation_auc"),
                **{name: str(x) for name, x in found.items()},
            }
        )

    splits = (balanced, judge) if balance else (train, validation)
    try:
        return list(map(judged, tagger.fit_seeds(*splits, balance=False, **settings)))
    except ConstantScoresError as error:
        raise too_alike(str(error)) from error
