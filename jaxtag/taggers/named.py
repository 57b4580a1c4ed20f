"""A tagger and a recipe that suit the jets at hand, without tuning."""

from dataclasses import replace
from typing import Any, NamedTuple

from jaxtag._utils.errors import JaxtagError
from jaxtag.bdt import XGBoost
from jaxtag.data.spool import Spool
from jaxtag.inputs import (
    AlignedImageInputs,
    FeatureInputs,
    ImageInputs,
    ParticleImageInputs,
    SequenceInputs,
    SetInputs,
)
from jaxtag.inputs.features import HEPTOPTAGGER, QUARK_GLUON, SOFTDROP
from jaxtag.jets import Jets
from jaxtag.model_names import MIRRORS, MODELS, Mirror
from jaxtag.models import FCN, GRU, PFN, ConvNet, Transformer
from jaxtag.taggers.tagger import Tagger
from jaxtag.taggers.typical import Typical
from jaxtag.training import Recipe

DEEPTOP_RADIUS, FAT_RADIUS = 1.5, 0.8
PT_UNITS_PER_JET = 400  # about 1 GeV for the papers' jets
SET_PT_UNIT = 5  # of those: about a usual constituent's
FEWEST_EPOCHS, FEWEST_STEPS, SMALLEST_BATCH = 4, 100, 64  # the steps are those of an epoch
DEFAULT_BDT = XGBoost(300, 4, 0.05, candidates=0)


class Plan(NamedTuple):
    """Epochs show a network so many jets, within limits. Beyond the most, it learns a small sample by heart."""

    most_epochs: int
    jets_to_see: int = 400_000
    algorithm: Any = "adam"
    learning_rate: float = 0.003
    weight_decay: float = 0.05
    batch_size: int = SMALLEST_BATCH


PLANS = {
    "bdt": Plan(4),
    "convnet": Plan(8),
    "fcn": Plan(15),
    "gru": Plan(30),
    "wide_convnet": Plan(5, algorithm="muon", learning_rate=0.004),
    "pfn": Plan(16, 10_000_000, "muon", 0.006, 0.1, 256),
    "efn": Plan(16, 10_000_000, "muon", 0.006, 0.1, 256),
    "transformer": Plan(10, 10_000_000, "muon", 0.006, 0.1, 128),
    "large_transformer": Plan(8, 10_000_000, "muon", 0.002, 0.1, 128),
}


def _require_known(model: str) -> None:
    if model not in MODELS:
        raise JaxtagError(f"unknown model {model!r}: choose from {', '.join(MODELS)}")


def default_tagger(
    model: str,
    jets: Jets | Spool,
    radius: float | None = None,
    *,
    mirror: Mirror = "eta",
    towers: bool = False,
) -> Tagger:
    """An untrained tagger whose images and units follow the jets' radius and pT. It uses types if they have them.

    Training mirrors jets at random in η, which leaves their charge alone. ``mirror="both"`` also
    does so in φ, for labels that are blind to charge. With ``towers``, the newer models read
    DeepTop's towers at their cells' centres, and then score only jets on that grid.
    """
    _require_known(model)
    if radius is not None and not 0 < radius < 10:
        raise JaxtagError(f"the jet radius must be between 0 and 10, not {radius}")
    typical = Typical.of(jets, radius)
    if towers and not typical.towers:
        raise JaxtagError("these jets' constituents are not recognisably towers of DeepTop's grid")
    return tagger_for(model, typical._replace(towers=towers), mirror)


def tagger_for(model: str, typical: Typical, mirror: Mirror = "eta") -> Tagger:
    """`default_tagger` for jets that are known in advance."""
    _require_known(model)
    if mirror not in MIRRORS:
        raise JaxtagError(f"unknown mirror {mirror!r}: choose from {', '.join(MIRRORS)}")
    pt, radius, types, towers = typical
    scale = float(f"{pt / PT_UNITS_PER_JET:.2g}")
    mirrors: dict[str, Any] = {"mirror": mirror != "none", "mirror_phi": mirror == "both"}
    shared: dict[str, Any] = {"scale": scale, "logarithmic": True, **mirrors}
    sets = SetInputs(
        scale=SET_PT_UNIT * scale,
        angle_scale=radius / 3,
        types=types,
        towers=towers,
        centroid=not towers,
        **mirrors,
    )
    parts: dict[str, Any] = {
        "convnet": (ImageInputs(zoom=DEEPTOP_RADIUS / radius, **shared), ConvNet()),
        "fcn": (
            ParticleImageInputs(half_width=radius, types=types, centroid=True, **shared),
            FCN((16, 32, 32, 16), momentum=0.9),
        ),
        "gru": (
            SequenceInputs(
                length=None, angle_scale=radius / 4, types=types, centroid=True, **shared
            ),
            GRU(128, 128, dropout=0.0, momentum=0.9),
        ),
        "bdt": (FeatureInputs(_features(typical), radius), DEFAULT_BDT),
        "wide_convnet": (
            AlignedImageInputs(size=37, half_width=radius, scale=8 * scale, towers=towers),
            ConvNet(blocks=3, kernels=16),
        ),
        "pfn": (sets, PFN()),
        "efn": (replace(sets, types=False), PFN(energy_flow=True)),
        "transformer": (sets, Transformer()),
        "large_transformer": (sets, Transformer(width=128, heads=8, blocks=6)),
    }
    return Tagger(*parts[model]).with_provenance(radius=radius, typical_pt=round(pt, 1))


def _features(typical: Typical) -> tuple[str, ...]:
    shapes = tuple(name for name in QUARK_GLUON if typical.types or not name.startswith("n_"))
    tops = HEPTOPTAGGER if typical.radius >= FAT_RADIUS else ()
    return (*SOFTDROP, "tau1", "tau4", "n_sd", "z_g", "r_g", *shapes, *tops)


def default_recipe(model: str, jets: int) -> Recipe:
    """More epochs for fewer training jets, and larger batches for more."""
    _require_known(model)
    plan, wanted = PLANS[model], round(PLANS[model].jets_to_see / max(jets, 1))
    batch_size = plan.batch_size * (1 if jets < 100_000 else 2 if jets < 1_000_000 else 4)
    while batch_size > SMALLEST_BATCH and jets < FEWEST_STEPS * batch_size:
        batch_size //= 2
    return Recipe(
        epochs=min(max(wanted, FEWEST_EPOCHS), plan.most_epochs),
        batch_size=batch_size,
        learning_rate=plan.learning_rate,
        weight_decay=plan.weight_decay,
        algorithm=plan.algorithm,
    )
