"""How each pixel correlates with the label and with a tagger's output (DeepTop's figure 7)."""

from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxtag.data.labelled import Labelled, in_blocks
from jaxtag.evaluation import Section
from jaxtag.evaluation.figures import draw_image
from jaxtag.evaluation.style import DIVERGING, panels
from jaxtag.images import IMAGE_SIZE, preprocess
from jaxtag.images.pipeline import Mode
from jaxtag.jets import Jets
from jaxtag.metrics import Estimate
from jaxtag.studies.experiment import Experiment
from jaxtag.taggers import Tagger

CENTRE = IMAGE_SIZE // 2
CORE = 2  # pixels from the centre or its column, which belong to the two leading subjets


def pixel_correlation(
    jets: Jets, values: ArrayLike, mode: Mode = "full"
) -> Float[np.ndarray, "size size"]:
    """Compute Pearson's correlation coefficient r between each pixel's E_T and one value for each jet.

    Args:
        jets: The jets, which all count equally.
        values: A number for each jet, such as its label or its score.
        mode: The images' preprocessing, "minimal" or "full", as for `jaxtag.images.preprocess`.

    Returns:
        A 40 × 40 map of r, indexed [η, φ]. It is 0 for a pixel that never changes.
    """
    centred = np.array(values, np.float64)
    centred -= centred.mean()
    total, square, product = np.zeros((3, IMAGE_SIZE, IMAGE_SIZE))
    for rows, block in in_blocks(jets):
        images = np.asarray(preprocess(block, mode))
        total += images.sum(axis=0, dtype=np.float64)
        square += np.einsum("jab,jab->ab", images, images, dtype=np.float64)
        product += np.einsum("j,jab->ab", centred[rows], images)
    norm = np.sqrt((square - total**2 / len(jets)).clip(0) * (centred @ centred))
    return np.divide(product, norm, np.zeros_like(norm), where=norm > 0)


def pearson_section(name: str, tagger: Tagger, data: Labelled) -> Section:
    """Build the report section on how each pixel correlates with the label and the score (DeepTop's figure 7).

    Args:
        name: The tagger's name in the text.
        tagger: A trained tagger.
        data: Jets labelled 1 for signal and 0 for background. Their weights are not used.

    Returns:
        A section with both maps of `pixel_correlation` for fully preprocessed images, and the strongest
        correlation in each region of the image.
    """
    maps = {
        "label": pixel_correlation(data.jets, data.labels),
        "output": pixel_correlation(data.jets, tagger.score(data.jets)),
    }
    regions: dict[str, Any] = {
        "centre": np.s_[CENTRE, CENTRE],
        "twelve_o_clock": np.s_[CENTRE + CORE + 1 :, CENTRE],
        "right": np.s_[:, CENTRE + CORE + 1 :],
        "left": np.s_[:, : CENTRE - CORE],
    }

    def strongest(values: Any) -> Estimate:
        r = float(np.ravel(values)[np.abs(values).argmax()])
        return Estimate(r, (1 - r**2) / np.sqrt(len(data.jets)))

    found = {
        target: {region: strongest(r[where]) for region, where in regions.items()}
        for target, r in maps.items()
    }
    agreement = float(np.corrcoef([r.ravel() for r in maps.values()])[0, 1])
    output = found["output"]
    numbers = {
        target: {key: x for region, r in row.items() for key, x in r.numbers(region).items()}
        | {"map": maps[target].round(4)}
        for target, row in found.items()
    }
    return Section(
        "Pixel correlations",
        [
            f"The centre pixel's correlation with the output of {name} is "
            f"{output['centre']}. The strongest at 12 o'clock is "
            f"{output['twelve_o_clock']}, in the right half {output['right']}, and in the left half {output['left']}. "
            "The maps for the label and for the output have a correlation of "
            f"{agreement:.3f}, on {len(data.jets):,} jets."
        ],
        [["Strongest r with", "Centre", "12 o'clock", "Right half", "Left half"]]
        + [[target, *map(str, row.values())] for target, row in found.items()],
        {
            "pearson": (
                _figure(maps, name),
                "Fully preprocessed images. Red pixels are signal-like, and blue ones background-like.",
            )
        },
        numbers | {"tagger": name, "jets": len(data.jets), "agreement": agreement},
    )


def _figure(maps: dict[str, np.ndarray], name: str) -> Any:
    figure, axes = panels(2, size=(5.0, 4.3))
    limit = max(r.max() for r in maps.values())
    for ax, r, title in zip(
        axes, maps.values(), ("the label", f"the output of {name}"), strict=True
    ):
        drawn = draw_image(ax, r, cmap=DIVERGING, vmin=-limit, vmax=limit)
        ax.set_title(f"With {title}")
    figure.colorbar(drawn, ax=axes, label="Pearson correlation $r$", extend="min", shrink=0.9)
    return figure


def run_study(run: Experiment) -> Section:
    """DeepTop's figure 7."""
    return pearson_section("deeptop_full", run.taggers["deeptop_full"], run.data["test"])
