"""A tagger and a recipe that suit the jets at hand, without tuning."""

from typing import Any

import numpy as np

from jaxtag.bdt import XGBoost
from jaxtag.data.spool import Spool
from jaxtag.errors import JaxtagError
from jaxtag.inputs import FeatureInputs, ImageInputs, ParticleImageInputs, SequenceInputs
from jaxtag.inputs.features import HEPTOPTAGGER, QUARK_GLUON, SOFTDROP
from jaxtag.inputs.particles import has_only_charges
from jaxtag.jets import Jets
from jaxtag.models import FCN, GRU, ConvNet
from jaxtag.tagger import Tagger
from jaxtag.training import Recipe

MODELS = ("convnet", "fcn", "gru", "bdt")
USUAL_RADII = np.array([0.2, 0.4, 0.5, 0.6, 0.8, 1.0, 1.2, 1.5, 2.0])
JETS_TO_JUDGE = 4096
DEEPTOP_RADIUS, FAT_RADIUS = 1.5, 0.8
PT_UNITS_PER_JET = 400  # about 1 GeV for the papers' jets
JETS_TO_SEE, FEWEST_EPOCHS = 400_000, 4
MOST_EPOCHS = {
    "convnet": 8,
    "fcn": 15,
    "gru": 30,
}  # beyond these, small samples are learned by heart


def _some(jets: Jets | Spool) -> Jets:
    """Enough to judge by, from all over."""
    if isinstance(jets, Spool):
        return next(jets.blocks(JETS_TO_JUDGE, seed=(0,)))[1]
    return jets[:: len(jets) // JETS_TO_JUDGE + 1]


def typical_pt_and_radius(jets: Jets | Spool) -> tuple[float, float]:
    """The median scalar pT, and the usual jet radius nearest to how far constituents reach."""
    jets = _some(jets)
    pt, eta, phi = (np.asarray(x, float) for x in (jets.pt, jets.eta, jets.phi))
    filled = pt.any(axis=1)
    if not filled.any():
        raise JaxtagError("the jets have no constituents")
    pt, eta, phi = (np.where(pt != 0, x, 0)[filled] for x in (pt, eta, phi))
    turn = np.exp(1j * phi)
    centre = (pt * eta).sum(axis=1, keepdims=True) / pt.sum(axis=1, keepdims=True)
    reach = np.hypot(
        eta - centre, np.angle(turn * (pt * turn).sum(axis=1, keepdims=True).conj())
    ) * (pt != 0)
    radius = USUAL_RADII[np.abs(USUAL_RADII - np.quantile(reach.max(axis=1), 0.75)).argmin()]
    return float(np.median(pt.sum(axis=1))), float(radius)


def default_tagger(model: str, jets: Jets | Spool, radius: float | None = None) -> Tagger:
    """An untrained tagger whose images and units follow the jets' radius and pT. It uses types if they have them."""
    if model not in MODELS:
        raise JaxtagError(f"unknown model {model!r}: choose from {', '.join(MODELS)}")
    if radius is not None and not 0 < radius < 10:
        raise JaxtagError(f"the jet radius must be between 0 and 10, not {radius}")
    jets = _some(jets)
    pt, found_radius = typical_pt_and_radius(jets)
    radius = radius or found_radius
    types: Any = "charge" if has_only_charges(jets) else jets.pid is not None
    shared: dict[str, Any] = {
        "scale": float(f"{pt / PT_UNITS_PER_JET:.2g}"),
        "logarithmic": True,
        "mirror": True,
    }
    taggers = {
        "convnet": Tagger(ImageInputs(zoom=DEEPTOP_RADIUS / radius, **shared), ConvNet()),
        "fcn": Tagger(
            ParticleImageInputs(half_width=radius, types=types, **shared),
            FCN((16, 32, 32, 16), momentum=0.9),
        ),
        "gru": Tagger(
            SequenceInputs(length=None, angle_scale=radius / 4, types=types, **shared),
            GRU(128, 128, dropout=0.0, momentum=0.9),
        ),
        "bdt": Tagger(
            FeatureInputs(_features(radius, types), radius), XGBoost(300, 4, 0.05, candidates=0)
        ),
    }
    return taggers[model].with_provenance(radius=radius, typical_pt=round(pt, 1))


def _features(radius: float, types: bool) -> tuple[str, ...]:
    shapes = tuple(name for name in QUARK_GLUON if types or not name.startswith("n_"))
    return (
        *SOFTDROP,
        "tau1",
        "tau4",
        "n_sd",
        "z_g",
        "r_g",
        *shapes,
        *(HEPTOPTAGGER if radius >= FAT_RADIUS else ()),
    )


def default_recipe(model: str, jets: int) -> Recipe:
    """Adam, with more epochs for fewer training jets, and larger batches for more."""
    return Recipe(
        epochs=min(
            max(round(JETS_TO_SEE / max(jets, 1)), FEWEST_EPOCHS),
            MOST_EPOCHS.get(model, FEWEST_EPOCHS),
        ),
        batch_size=64 if jets < 100_000 else 128 if jets < 1_000_000 else 256,
        learning_rate=0.003,
        weight_decay=0.05,
        algorithm="adam",
    )
