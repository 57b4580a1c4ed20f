"""Training on two mixtures, and judging without truth labels whether anything was learned."""

from typing import Any

import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.labelled import Labelled
from jaxtag.metrics import Estimate
from jaxtag.mixtures.excess import excesses
from jaxtag.taggers import ConstantScoresError, Tagger
from jaxtag.taggers.balancing.balance import Balance
from jaxtag.taggers.balancing.difference import Difference, jet_kinematics, kinematic_difference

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
    _require_two(train)
    balanced, judge, baseline, found = train, validation, 0.5, {}
    if tagger.inputs.reads_constituents:
        kinematics = jet_kinematics(train.jets)
        weights = Balance.fit(train, kinematics)
        balanced, judge = weights.apply(train, kinematics), weights.apply(validation)
        found = _differences(train, balanced, kinematics)
        # A tagger must beat the AUC that pT and η still reach after balancing, less two standard errors.
        baseline = max(0.5, found["after"].auc.value - 2 * found["after"].auc.error)
    # Constant scores would give an AUC with almost no error, so that of random scores is a floor.
    least_error = np.sqrt((1 / np.bincount(np.asarray(validation.labels, int))).sum() / 12)

    def too_alike(outcome: str) -> IndistinguishableError:
        return IndistinguishableError(
            f"the mixtures are identical, or too alike to learn from at this size: {outcome}. "
            "For a search, where that is to be expected, pass --folds 5 (in Python, fit_folds_on_mixtures)"
        )

    def judged(trained: Tagger) -> Tagger:
        if balance:
            auc = Estimate.from_numbers(trained.provenance, "validation_auc")
        else:
            auc = judge.roc(trained.score(validation.jets, any_jets=True)).auc()
        if auc.value - baseline <= SIGMAS * max(auc.error, least_error):
            raise too_alike(
                f"{'with pT and η balanced, ' * bool(found)}the tagger separates "
                f"{len(validation.jets):,} validation jets with AUC {auc}, not clearly above {baseline:.3g}"
            )
        return trained.with_provenance(
            mixtures={
                "balanced": balance and bool(found),
                **auc.numbers("validation_auc"),
                **{name: str(x) for name, x in found.items()},
            }
        )

    splits = (balanced, judge) if balance else (train, validation)
    try:
        return list(map(judged, tagger.fit_seeds(*splits, balance=False, **settings)))
    except ConstantScoresError as error:
        raise too_alike(str(error)) from error


def fit_folds_on_mixtures(
    tagger: Tagger, data: Labelled, folds: int = 5, *, balance: bool = True, **settings: Any
) -> tuple[Tagger, np.ndarray]:
    """Search for a difference between two mixtures, such as a signal region and its background's template.

    This is `Tagger.fit_folds`. It reports how far the mixtures are told apart, and never refuses for lack of that.

    Args:
        tagger: The tagger to train, such as ``default_tagger("search_bdt", data.jets)``.
        data: The jets or events, labelled 1 for the mixture that may hold signal and 0 for the other.
        folds: The number of folds.
        balance: Whether jets with constituents are weighted to give both mixtures one distribution in pT and η.
        **settings: Further options of `Tagger.fit`, such as ``seed``.

    Returns:
        The ensemble, and each row's out-of-fold score. Under ``mixtures``, its provenance has the out-of-fold AUC,
        and the `excesses` in the tail of the scores.

    Example:
        >>> ensemble, out_of_fold = fit_folds_on_mixtures(tagger, data)
    """
    _require_two(data)
    found, balance = {}, balance and tagger.inputs.reads_constituents
    if balance:
        kinematics = jet_kinematics(data.jets)
        given, data = data, Balance.fit(data, kinematics).apply(data, kinematics)
        found = {name: str(x) for name, x in _differences(given, data, kinematics).items()}
    ensemble, scores = tagger.fit_folds(data, folds, balance=False, **settings)
    record = {
        "balanced": balance,
        **data.auc(scores).numbers("out_of_fold_auc"),
        "excesses": [x._asdict() for x in excesses(data.labels, scores, data.weights)],
    }
    return ensemble.with_provenance(mixtures=record | found), scores


def _require_two(data: Labelled) -> None:
    if len(data.class_names()) != 2:
        raise JaxtagError(f"weak supervision takes two mixtures, not {len(data.class_names())}")


def _differences(given: Labelled, balanced: Labelled, kinematics: Any) -> dict[str, Difference]:
    return {
        name: kinematic_difference(x, kinematics)
        for name, x in (("before", given), ("after", balanced))
    }
