"""The one table of named taggers, each with inputs and a recipe that suit the jets at hand.

Commands list the names before they load anything else, so jaxtag's parts are named through the lazy package.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jaxtag
from jaxtag._utils.errors import JaxtagError

DEEPTOP_RADIUS, FAT_RADIUS = 1.5, 0.8
PT_UNITS_PER_JET = 400  # about 1 GeV for the papers' jets
SET_PT_UNIT = 5  # of those: about a usual constituent's
FEWEST_EPOCHS, FEWEST_STEPS, SMALLEST_BATCH = 4, 100, 64  # the steps are those of an epoch
ACCELERATOR_BATCH = 512  # fewer jets leave a GPU or a TPU waiting for its launches
FINE_TUNING_RATE = 0.25
MIRRORS = ("eta", "both", "none")


class Plan(NamedTuple):
    """Default training length: enough epochs to see ``jets_to_see``, at most ``most_epochs`` to avoid overfitting."""

    most_epochs: int
    jets_to_see: int = 400_000
    algorithm: str = "adam"
    learning_rate: float = 0.003
    weight_decay: float = 0.05
    batch_size: int = SMALLEST_BATCH
    thinning: float = 0.0


class Named(NamedTuple):
    inputs: Callable[[Any, dict[str, Any]], Any]
    """From the `Typical` jets, and the settings for the scale of pT and for mirrors."""
    model: Callable[[], Any]
    plan: Plan
    is_modern: bool = False
    """Whether it is from beyond the two papers."""


def _images(jets: Any, shared: dict[str, Any]) -> Any:
    return jaxtag.inputs.ImageInputs(zoom=DEEPTOP_RADIUS / jets.radius, **shared)


def _particle_images(jets: Any, shared: dict[str, Any]) -> Any:
    return jaxtag.inputs.ParticleImageInputs(
        half_width=jets.radius, types=jets.types, centroid=True, **shared
    )


def _aligned_images(jets: Any, shared: dict[str, Any]) -> Any:
    own: dict[str, Any] = shared | {
        "scale": 8 * shared["scale"],
        "mirror": False,
        "mirror_phi": False,
    }
    return jaxtag.inputs.AlignedImageInputs(
        size=37, half_width=jets.radius, towers=jets.towers, **own
    )


def _sequences(jets: Any, shared: dict[str, Any]) -> Any:
    return jaxtag.inputs.SequenceInputs(
        length=None, angle_scale=jets.radius / 4, types=jets.types, centroid=True, **shared
    )


def _sets(jets: Any, shared: dict[str, Any], kind: Any = None) -> Any:
    own = shared | {"scale": SET_PT_UNIT * shared["scale"], "angle_scale": jets.radius / 3}
    return (kind or jaxtag.inputs.SetInputs)(
        types=jets.types, towers=jets.towers, centroid=not jets.towers, **own
    )


def _momenta(jets: Any, shared: dict[str, Any]) -> Any:
    return _sets(jets, shared, jaxtag.inputs.MomentumInputs)


def _directions(jets: Any, shared: dict[str, Any]) -> Any:
    return _sets(jets._replace(types=False), shared)


def _features(jets: Any, shared: dict[str, Any]) -> Any:
    lists = jaxtag.inputs.features
    shapes = [name for name in lists.QUARK_GLUON if jets.types or not name.startswith("n_")]
    tops = lists.HEPTOPTAGGER if jets.radius >= FAT_RADIUS else ()
    names = (*lists.SOFTDROP, "tau1", "tau4", "n_sd", "z_g", "r_g", *shapes, *tops)
    columns = {x: shared[x] for x in ("particle_inputs", "jet_inputs")}
    return jaxtag.inputs.FeatureInputs(names, jets.radius, **columns)


def _columns(_: Any, shared: dict[str, Any]) -> Any:
    return jaxtag.inputs.ColumnInputs(**{x: shared[x] for x in ("particle_inputs", "jet_inputs")})


FLOW_PLAN = Plan(16, 10_000_000, "muon", 0.006, 0.1, 256)
NAMED = {
    "convnet": Named(_images, lambda: jaxtag.models.ConvNet(), Plan(8)),
    "fcn": Named(
        _particle_images, lambda: jaxtag.models.FCN((16, 32, 32, 16), momentum=0.9), Plan(15)
    ),
    "gru": Named(
        _sequences, lambda: jaxtag.models.GRU(128, 128, dropout=0.0, momentum=0.9), Plan(30)
    ),
    "bdt": Named(_features, lambda: jaxtag.bdt.XGBoost(300, 4, 0.05, candidates=0), Plan(4)),
    "search_bdt": Named(_features, lambda: jaxtag.bdt.SearchBoosting(), Plan(4)),
    "dense": Named(_columns, lambda: jaxtag.models.DenseNet(), Plan(30, 2_000_000, batch_size=256)),
    "wide_convnet": Named(
        _aligned_images,
        lambda: jaxtag.models.ConvNet(blocks=3, kernels=16),
        Plan(5, algorithm="muon", learning_rate=0.004),
        is_modern=True,
    ),
    "pfn": Named(_sets, lambda: jaxtag.models.PFN(), FLOW_PLAN, is_modern=True),
    "efn": Named(
        _directions, lambda: jaxtag.models.PFN(energy_flow=True), FLOW_PLAN, is_modern=True
    ),
    "transformer": Named(
        _sets,
        lambda: jaxtag.models.Transformer(),
        Plan(10, 10_000_000, "muon", 0.006, 0.1, 128),
        is_modern=True,
    ),
    "large_transformer": Named(
        _sets,
        lambda: jaxtag.models.Transformer(width=128, heads=8, blocks=6),
        Plan(8, 10_000_000, "muon", 0.002, 0.1, 128),
        is_modern=True,
    ),
    "subjet_net": Named(
        _momenta,
        lambda: jaxtag.models.SubjetNet(),
        Plan(10, 10_000_000, "muon", 0.006, 0.1, 256, thinning=0.25),
        is_modern=True,
    ),
}
OWN_PLAN = Plan(12, 10_000_000, batch_size=128)  # for a user's network
SPECIAL_MODELS = ("search_bdt", "dense")  # one is only for mixtures, and the other needs columns
MODELS = tuple(name for name in NAMED if name not in SPECIAL_MODELS)
ON_TABLES = ("bdt", "search_bdt", "dense")
MODERN_MODELS = tuple(name for name, named in NAMED.items() if named.is_modern)


def _named(name: str) -> Named:
    if name not in NAMED:
        raise JaxtagError(f"unknown model {name!r}: choose from {', '.join(NAMED)}")
    return NAMED[name]


def nearest_name(model: Any) -> str | None:
    """The name itself; or that of this model, or else of the first of its class; None for a user's network."""
    from jaxtag._utils.settings import settings_of

    if isinstance(model, str):
        return model
    models = {name: named.model() for name, named in NAMED.items()}
    if isinstance(model, jaxtag.bdt.Booster):
        return "search_bdt" if isinstance(model, jaxtag.bdt.SearchBoosting) else "bdt"
    alike = [name for name, own in models.items() if type(own) is type(model)]
    learned = {"classes": None, "jet_inputs": None}
    same = [
        name
        for name in alike
        if settings_of(models[name]) | learned == settings_of(model) | learned
    ]
    return next(iter(same + alike), None)


def default_tagger(
    model: Any,
    jets: Any,
    radius: float | None = None,
    *,
    towers: bool = False,
    types: Any = None,
    **options: Any,
) -> jaxtag.Tagger:
    """Build an untrained tagger whose images and units follow the jets' radius and pT.

    Args:
        model: One of `MODELS`; ``"search_bdt"``; ``"dense"``, which reads only columns; or your own Flax module.
        jets: The training jets, as `Jets` or a `Spool`. For a table without constituents, the tagger reads its
            columns: by default all.
        radius: The jets' radius. By default it is judged from their constituents.
        towers: Whether the newer models read DeepTop's towers at their cells' centres. They then score only such jets.
        types: As for `FromParticles`. By default, the five types are used if the jets have them.
        **options: ``mirror``, ``inputs``, ``particle_inputs`` and ``jet_inputs``, as for `tagger_for`.

    Returns:
        The tagger.

    Example:
        >>> tagger = default_tagger("transformer", train.jets, particle_inputs=["d0", "dz"])
    """
    if isinstance(model, str):
        _named(model)
    if radius is not None and not 0 < radius < 10:
        raise JaxtagError(f"the jet radius must be between 0 and 10, not {radius}")
    slots = jets.most_constituents if isinstance(jets, jaxtag.data.Spool) else jets.pt.shape[1]
    if not slots and jets.jet_inputs:
        if isinstance(model, str) and model not in ON_TABLES:
            raise JaxtagError(
                f"{model} needs constituents: for a table, choose from {', '.join(ON_TABLES)}"
            )
        columns = jaxtag.inputs.ColumnInputs(
            jet_inputs=options.get("jet_inputs") or list(jets.jet_inputs)
        )
        return jaxtag.Tagger(
            options.get("inputs") or columns,
            NAMED[model].model() if isinstance(model, str) else model,
        )
    typical = jaxtag.taggers.Typical.of(jets, radius)
    if towers and not typical.towers:
        raise JaxtagError("these jets' constituents are not recognisably towers of DeepTop's grid")
    typical = typical._replace(towers=towers, types=typical.types if types is None else types)
    return tagger_for(model, typical, **options)


def tagger_for(
    model: Any,
    typical: jaxtag.taggers.Typical,
    mirror: str | None = None,
    *,
    inputs: Any = None,
    particle_inputs: Sequence[str] = (),
    jet_inputs: Sequence[str] = (),
) -> jaxtag.Tagger:
    """`default_tagger` for jets that are known in advance.

    Args:
        model: One of `MODELS`, or your own Flax module.
        typical: What the jets are like.
        mirror: The augmentation: ``"eta"``; ``"both"``, which is only for labels that are blind to charge;
            or ``"none"``. The default is ``"eta"``, or ``"none"`` with extra columns, whose sign a mirror may change.
        inputs: Your own `Inputs`, or one of `MODELS` whose inputs to use. Your own module gets `SetInputs` by default.
        particle_inputs: The extra columns per particle to read.
        jet_inputs: Those per jet.

    Returns:
        An untrained tagger.
    """
    columns = {"particle_inputs": particle_inputs, "jet_inputs": jet_inputs}
    mirror = mirror or ("none" if any(columns.values()) else "eta")
    if mirror not in MIRRORS:
        raise JaxtagError(f"unknown mirror {mirror!r}: choose from {', '.join(MIRRORS)}")
    inputs = inputs or (model if isinstance(model, str) else nearest_name(model) or "pfn")
    if isinstance(inputs, str):
        scale = float(f"{typical.pt / PT_UNITS_PER_JET:.2g}")
        shared = {
            "scale": scale,
            "logarithmic": True,
            "mirror": mirror != "none",
            "mirror_phi": mirror == "both",
        }
        inputs = _named(inputs).inputs(typical, shared | columns)
    elif isinstance(inputs, jaxtag.inputs.Inputs):
        inputs = inputs.changed(
            **{
                x: tuple(dict.fromkeys([*getattr(inputs, x), *names]))
                for x, names in columns.items()
                if names
            }
        )
    network = _named(model).model() if isinstance(model, str) else model
    if model == "efn":
        network = network.clone(jet_inputs=len(inputs.jet_inputs))
    return jaxtag.Tagger(inputs, network).with_provenance(
        radius=typical.radius, typical_pt=round(typical.pt, 1)
    )


def default_recipe(model: Any, jets: int, *, fine_tuning: bool = False) -> jaxtag.training.Recipe:
    """Choose a recipe, with more epochs for fewer training jets, and larger batches for more.

    On a GPU or a TPU, a named model's batches grow to 512 jets while an epoch keeps 100 steps, and its
    learning rate grows with their square root.

    Args:
        model: One of `MODELS`, or a Flax module. Your own gets AdamW, for up to 12 epochs.
        jets: The number of training jets.
        fine_tuning: Whether the network is trained already. Its learning rate is then a quarter as large.

    Returns:
        The recipe.
    """
    plan = _named(name).plan if (name := nearest_name(model)) is not None else OWN_PLAN
    usual = plan.batch_size * (1 if jets < 100_000 else 2 if jets < 1_000_000 else 4)
    batch_size = usual = _with_enough_steps(usual, jets)
    # A user's network keeps its batches, since nothing says that larger ones fit in memory.
    if name is not None and jaxtag.devices.platform() != "cpu":
        batch_size = _with_enough_steps(max(usual, ACCELERATOR_BATCH), jets)
    learning_rate = plan.learning_rate * (batch_size / usual) ** 0.5
    return jaxtag.training.Recipe(
        epochs=min(max(round(plan.jets_to_see / max(jets, 1)), FEWEST_EPOCHS), plan.most_epochs),
        batch_size=batch_size,
        learning_rate=learning_rate * (FINE_TUNING_RATE if fine_tuning else 1),
        weight_decay=plan.weight_decay,
        algorithm=plan.algorithm,
        thinning=plan.thinning,
    )


def _with_enough_steps(batch_size: int, jets: int) -> int:
    while batch_size > SMALLEST_BATCH and jets < FEWEST_STEPS * batch_size:
        batch_size //= 2
    return batch_size
