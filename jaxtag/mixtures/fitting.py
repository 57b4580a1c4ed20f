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
    """Train a tagger without truth labels, by teaching it to tell apart two mixtures of signal and background.

    A tagger is returned only if it separates the validation mixtures once they are balanced in pT and η. Its
    AUC must lie more than four standard errors above 0.5, or above what the remaining difference in pT and η
    explains. Otherwise `IndistinguishableError` is raised.

    Args:
        tagger: The tagger to train, as with `Tagger.fit`.
        train: The training jets, labelled 1 for the signal-enriched mixture and 0 for the other.
        validation: Other jets of the same two mixtures, which choose the best epoch and judge the result.
        balance: Whether to train with weights that give both mixtures the same distribution in pT and η. The
            result is judged with such weights in either case.
        seed: The seed of the starting weights, the order of the jets, and dropout.
        **settings: Further options of `Tagger.fit`, such as ``recipe``.

    Returns:
        The trained tagger. Under ``mixtures``, its provenance has the validation AUC, and the differences in pT
        and η that were found before and after balancing.

    Example:
        >>> trained = fit_on_mixtures(tagger, train, validation)
    """
    return fit_seeds_on_mixtures(
        tagger, train, validation, balance=balance, seeds=[seed], **settings
    )[0]


def fit_seeds_on_mixtures(
    tagger: Tagger, train: Labelled, validation: Labelled, *, balance: bool = True, **settings: Any
) -> list[Tagger]:
    """Train as `fit_on_mixtures` does, once for each of several seeds.

    Every one of the taggers must tell the mixtures apart, or `IndistinguishableError` is raised.

    Args:
        tagger: The tagger to train.
        train: The training jets, labelled 1 for the signal-enriched mixture and 0 for the other.
        validation: Other jets of the same two mixtures.
        balance: Whether to train with weights that give both mixtures the same distribution in pT and η.
        **settings: The options of `Tagger.fit_seeds`, which must include ``seeds``.

    Returns:
        A trained tagger for each seed.
    """
    if len(train.class_names()) != 2:
        raise JaxtagError(f"weak supervision takes two mixtures, not {len(train.class_names())}")
    kinematics = jet_kinematics(train.jets)
    weights = Balance.fit(train, kinematics)
    balanced, judge = weights.apply(train, kinematics), weights.apply(validation)
    found = {
        name: kinematic_difference(x, kinematics)
        for name, x in (("before", train), ("after", balanced))
    }
    # A tagger must beat the AUC that pT and η still reach after balancing, less two standard errors.
    # Constant scores would give an AUC with almost no error, so that of random scores is a floor.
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
