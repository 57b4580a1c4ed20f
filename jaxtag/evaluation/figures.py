"""The figures of a tagger comparison."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from matplotlib import colormaps
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxtag.evaluation.labels import plain
from jaxtag.evaluation.style import GREY, colours, panels, ratio_panels, wrapped_panels
from jaxtag.metrics import Roc

LARGEST_RELATIVE_ERROR = 0.5  # a curve ends where too few background jets pass to measure it
EFFICIENCIES, EFFICIENCY_LABEL = np.linspace(0.1, 1, 181), r"Signal efficiency $\epsilon_S$"


def _measured(roc: Roc) -> tuple[np.ndarray, np.ndarray]:
    """The rejections and their errors, with NaN where too few background jets pass."""
    rejection, error = roc.rejection_curve(EFFICIENCIES)
    known = error < LARGEST_RELATIVE_ERROR * rejection
    return np.where(known, rejection, np.nan), np.where(known, error, np.nan)


def _draw_band(
    ax: Any, values: np.ndarray, errors: np.ndarray, band: bool = True, **line: Any
) -> None:
    known = ~np.isnan(values)
    (curve,) = ax.plot(EFFICIENCIES[known], values[known], **line)
    edges = (values - errors)[known], (values + errors)[known]
    ax.fill_between(
        EFFICIENCIES[known], *edges, color=curve.get_color(), alpha=0.2 * band, linewidth=0
    )


def draw_roc(ax: Any, roc: Roc, band: bool = True, **line: Any) -> None:
    """Draw one curve of background rejection against signal efficiency, from an efficiency of 0.1 to 1.

    Points whose error is half the rejection or more are left out, since too few background jets pass there.

    Args:
        ax: The Matplotlib axes to draw on.
        roc: The curve.
        band: Whether to shade a band of one standard error.
        **line: Passed to Matplotlib's ``plot``, such as ``color`` and ``label``.
    """
    _draw_band(ax, *_measured(roc), band, **line)
    ax.set(
        xlim=(0.1, 1),
        yscale="log",
        xlabel=EFFICIENCY_LABEL,
        ylabel=r"Background rejection $1/\epsilon_B$",
    )
    ax.grid(visible=True, alpha=0.25)


def finish_roc(ax: Any, title: str) -> None:
    """Add the ``title`` and the legend to the curves of `draw_roc` on ``ax``, and start the rejection at 1."""
    # If no background jet passes any cut, there is no curve to set the scale.
    ax.set(title=title, ylim=(1, max(ax.get_ylim()[1], 10)))
    ax.legend(frameon=False)


def roc_curves(rocs: Mapping[str, Roc], title: str = "") -> Figure:
    """Draw the background rejection of several taggers against the signal efficiency.

    Args:
        rocs: Each tagger's curve, by its name.
        title: The figure's title.

    Returns:
        The figure, with bands of one standard error, and each AUC in the legend. With several taggers, a panel
        below has their ratios to the first.
    """
    figure, (ax,), below = (
        ratio_panels(size=(6.4, 6.2)) if len(rocs) > 1 else (*panels(size=(6.4, 5.0)), [])
    )
    (first, reference), *_ = rocs.items()
    for name, roc in rocs.items():
        draw_roc(
            ax, roc, color=colours(rocs)[name], label=f"{plain(name)}, AUC {roc.auc().value:.3f}"
        )
        for lower in below:
            rejection, error = _measured(roc)
            base = _measured(reference)[0]
            _draw_band(lower, rejection / base, error / base, color=colours(rocs)[name])
            lower.set(xlabel=EFFICIENCY_LABEL, ylabel=f"Ratio to\n{plain(first.split(' ')[0])}")
            ax.set_xlabel("")
    finish_roc(ax, title)
    return figure


def significance_improvement(rocs: Mapping[str, Roc]) -> Figure:
    """Draw ε_S / √ε_B, the factor by which a cut improves S / √B, against the signal efficiency.

    Args:
        rocs: Each tagger's curve, by its name.

    Returns:
        The figure, with bands of one standard error.
    """
    figure, (ax,) = panels(size=(6.4, 4.4))
    for name, roc in rocs.items():
        rejection, error = _measured(roc)
        gain = EFFICIENCIES * np.sqrt(rejection)
        _draw_band(
            ax, gain, gain * error / rejection / 2, color=colours(rocs)[name], label=plain(name)
        )
    ax.axhline(1, color=GREY, linewidth=0.8)
    ax.set(
        xlabel=EFFICIENCY_LABEL,
        ylabel=r"$\epsilon_S / \sqrt{\epsilon_B}$",
        xlim=(0.1, 1),
        ylim=(0, None),
    )
    ax.legend(frameon=False)
    return figure


def score_distributions(
    scores: Mapping[str, Float[np.ndarray, " jets"]],
    signal: Bool[np.ndarray, " jets"],
    classes: tuple[str, str],
    weights: Any = None,
) -> Figure:
    """Draw each tagger's distributions of scores for signal and for background, each normalised to unit area.

    Args:
        scores: Each tagger's scores of the same jets, from 0 to 1, by its name.
        signal: Whether each jet is signal.
        classes: The names of the signal and of the background, in that order.
        weights: Each jet's weight. By default all are equal.

    Returns:
        The figure, with a panel for each tagger.
    """
    weights = np.ones(len(signal)) if weights is None else np.asarray(weights)
    figure, axes = wrapped_panels(len(scores), size=(3.6, 3.4), sharey=True)
    for ax, (name, values) in zip(axes, scores.items(), strict=True):
        bins = {"bins": 25, "range": (0, 1), "density": True, "color": colours(scores)[name]}
        ax.hist(
            values[signal],
            weights=weights[signal],
            **bins,
            histtype="stepfilled",
            alpha=0.45,
            label=classes[0],
        )
        ax.hist(
            values[~signal],
            weights=weights[~signal],
            **bins,
            histtype="step",
            linewidth=1.6,
            label=classes[1],
        )
        ax.set(title=plain(name), xlabel="Score", xlim=(0, 1), yscale="log")
        ax.legend(frameon=False, loc="upper center")
    axes[0].set_ylabel("Probability density")
    return figure


def learning_curves(records: Mapping[str, Mapping[str, Any]]) -> Figure:
    """Draw the training and validation losses of networks against the epoch.

    Args:
        records: Each trained network's ``Tagger.provenance``, by its name.

    Returns:
        The figure. A dot marks the epoch whose weights were kept, if any improved on a fine-tuning's start.
    """
    figure, (ax,) = panels(size=(6.4, 4.2))
    for name, record in records.items():
        validation = record["validation_loss"]
        epochs, best = np.arange(1, len(validation) + 1), np.argmin(validation)
        ax.plot(
            epochs,
            record["train_loss"],
            "--",
            color=colours(records)[name],
            label=f"{plain(name)}, training",
        )
        ax.plot(
            epochs,
            validation,
            "o-",
            markevery=[best] if validation[best] < record.get("starting_loss", np.inf) else [],
            color=colours(records)[name],
            label=f"{plain(name)}, validation",
        )
        names = {"mse": "Mean squared error", "cross_entropy": "Cross entropy"}
        ax.set_ylabel(names.get(record["recipe"]["loss"], "Loss"))
    ax.set_xlabel("Epoch")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return figure


def draw_image(ax: Any, image: Float[np.ndarray, "size size"], **shading: Any) -> Any:
    """Draw a jet image, with its centre pixel at the origin and 12 o'clock upwards.

    Args:
        ax: The Matplotlib axes to draw on.
        image: A square image, indexed [η, φ]. The axes are labelled for pixels of 0.1 × 5°.
        **shading: Passed to Matplotlib's ``imshow``, such as ``cmap`` and ``norm``.

    Returns:
        Matplotlib's image, from which a colour bar can be made.
    """
    edges = (-(len(image) // 2) - 0.5, len(image) - len(image) // 2 - 0.5)
    ax.set(xlabel="φ′ [pixels of 5°]", ylabel="η′ [pixels of 0.1]")
    return ax.imshow(image, origin="lower", extent=edges * 2, interpolation="nearest", **shading)


def average_images(
    images: Mapping[str, Float[np.ndarray, "size size"]], columns: int = 2
) -> Figure:
    """Draw mean jet images side by side, on one logarithmic colour scale that spans five decades.

    Args:
        images: Each image of the mean E_T in GeV, by its title.
        columns: How many images go in a row. The number of images must be a multiple of it.

    Returns:
        The figure.
    """
    figure, axes = panels(columns, len(images) // columns, size=(4.3, 3.8))
    peak = max(image.max() for image in images.values())
    shading = {
        "norm": LogNorm(peak * 1e-5, peak),
        "cmap": colormaps["viridis"].with_extremes(bad="#440154"),
    }
    for ax, (title, image) in zip(axes, images.items(), strict=True):
        drawn = draw_image(ax, image, **shading)
        ax.set_title(title)
    figure.colorbar(drawn, ax=axes, label=r"Mean $E_T$ [GeV]", shrink=0.7, extend="min")
    return figure
