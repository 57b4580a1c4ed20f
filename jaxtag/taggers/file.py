"""The tagger file, described in ``data/README.md``."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from flax.traverse_util import flatten_dict, unflatten_dict

from jaxtag import bdt, inputs, models
from jaxtag._utils.errors import JaxtagError, concerning, users_code
from jaxtag._utils.files import PathLike
from jaxtag._utils.settings import as_json, name_of_code, settings_of
from jaxtag.data.tensors import read_tensors, write_tensors
from jaxtag.metrics import Target, WorkingPoint
from jaxtag.models.weights import MEMBERS
from jaxtag.substructure.table import name_of
from jaxtag.taggers.calibration import Decorrelation, Quantities
from jaxtag.taggers.domain import Domain
from jaxtag.taggers.migrations import MIGRATIONS
from jaxtag.taggers.pretrained import require_free_name, tagger_path
from jaxtag.taggers.seen import SeenJets
from jaxtag.training import QuantileMap

if TYPE_CHECKING:
    from jaxtag.taggers.tagger import Tagger

FORMAT = ("tagger", 4)  # version 4 allows ensembles, quantile maps and working points
PLAIN_VERSION = 3
SEEN_JETS, QUANTILE_MAP = "@seen_jets", "@quantile_map"  # tensors beside the weights
OWN = "own"  # the kind of a part that is the user's code
SET_BY_TRAINING = {
    "model": ("classes",),
    "inputs": ("particle_inputs", "jet_inputs", "needs_types", "length", "scales"),
}
# These names are written to files, and so are the fields of their classes.
PARTS: dict[str, Any] = {
    "images": inputs.ImageInputs,
    "features": inputs.FeatureInputs,
    "particle_images": inputs.ParticleImageInputs,
    "sequences": inputs.SequenceInputs,
    "aligned_images": inputs.AlignedImageInputs,
    "sets": inputs.SetInputs,
    "momenta": inputs.MomentumInputs,
    "columns": inputs.ColumnInputs,
    "dense": models.DenseNet,
    "convnet": models.ConvNet,
    "fcn": models.FCN,
    "gru": models.GRU,
    "pfn": models.PFN,
    "transformer": models.Transformer,
    "subjet_net": models.SubjetNet,
    "gradient_boosting": bdt.GradientBoosting,
    "xgboost": bdt.XGBoost,
    "search_boosting": bdt.SearchBoosting,
}


KINDS = {cls: name for name, cls in PARTS.items()}


def describe(tagger: "Tagger") -> dict[str, Any]:
    description = {
        "inputs": _describe_part(tagger.inputs),
        "model": _describe_part(tagger.model),
        "provenance": tagger.provenance,
    }
    trained: dict[str, Any] = {"classes": tagger.classes, "domain": asdict(tagger.domain)}
    if tagger.decorrelation:
        trained["decorrelation"] = tagger.decorrelation.quantities._asdict()
    if tagger.working_points:
        trained["working_points"] = [
            x._asdict() | {"target": x.target._asdict()} for x in tagger.working_points
        ]
    return description | ({} if tagger.weights is None else trained)


def _describe_part(part: Any) -> dict[str, Any]:
    settings = as_json(settings_of(part))
    if isinstance(part, inputs.FeatureInputs):
        settings["names"] = [x if isinstance(x, str) else {"code": name_of(x)} for x in part.names]
    if type(part) in KINDS:
        return {"kind": KINDS[type(part)], "settings": settings}
    return {"kind": OWN, "name": name_of_code(part), "settings": settings}


def own_observables(part: Any) -> list[Callable[..., Any]]:
    """The user's functions among the features of these inputs, if they have any."""
    return list(filter(callable, part.names)) if isinstance(part, inputs.FeatureInputs) else []


def has_own_code(tagger: "Tagger") -> bool:
    is_built_in = {type(tagger.inputs), type(tagger.model)} <= set(KINDS)
    return not is_built_in or bool(own_observables(tagger.inputs))


def write(path: PathLike, tagger: "Tagger", fingerprint: Any) -> None:
    require_free_name(path)
    flat = {QUANTILE_MAP: tagger.decorrelation.map.arrays} if tagger.decorrelation else {}
    # Some of Flax's layers have a slash in their variables' names.
    arrays = {
        "/".join(x.replace("%", "%25").replace("/", "%2F") for x in names): values
        for names, values in flatten_dict(tagger.weights | flat).items()
    }
    seen = {} if tagger.seen_jets is None else {SEEN_JETS: tagger.seen_jets.keys}
    # A file that needs nothing newer says so, and stays readable by earlier releases.
    kind, newest = FORMAT
    version = (
        newest if flat or tagger.working_points or MEMBERS in tagger.weights else PLAIN_VERSION
    )
    description = describe(tagger) | {"fingerprint": fingerprint}
    write_tensors(path, kind, version, arrays | seen, description)


def read_description(path: PathLike) -> dict[str, Any]:
    """What `describe` gave, which needs none of the user's code."""
    return dict(read_tensors(tagger_path(path), *FORMAT, MIGRATIONS)[1])


def read(
    path: PathLike, own: dict[str, Any], observables: Sequence[Callable[..., Any]]
) -> tuple[dict[str, Any], Any]:
    """The fields of a `Tagger`, and its fingerprint. ``own`` has the user's model and inputs, or None."""
    arrays, description = read_tensors(tagger_path(path), *FORMAT, MIGRATIONS)
    try:
        with concerning(f"cannot load {path}"):
            parts = {
                role: _part(role, description[role], x, observables) for role, x in own.items()
            }
        domain = Domain(**description["domain"])
    except (KeyError, TypeError) as error:
        raise JaxtagError(f"cannot read {path}: it needs a newer jaxtag ({error})") from error
    seen = SeenJets(arrays.pop(SEEN_JETS)) if SEEN_JETS in arrays else None
    weights = unflatten_dict(
        {tuple(map(unquote, name.split("/"))): x for name, x in arrays.items()}
    )
    fields = {"weights": weights, "provenance": description["provenance"], "domain": domain}
    fields |= {"seen_jets": seen, "classes": tuple(description["classes"])}
    if stored := description.get("decorrelation"):
        quantities = Quantities(**{name: _frozen(x) for name, x in stored.items()})
        fields["decorrelation"] = Decorrelation(quantities, QuantileMap(weights.pop(QUANTILE_MAP)))
    fields["working_points"] = tuple(
        WorkingPoint(Target(**x["target"]), tuple(x["thresholds"]), tuple(x["pt_edges"]))
        for x in description.get("working_points", ())
    )
    return parts | fields, description.get("fingerprint")


def _part(
    role: str, stored: dict[str, Any], given: Any, observables: Sequence[Callable[..., Any]]
) -> Any:
    settings = stored["settings"]
    if stored["kind"] != OWN:
        if "names" in settings:
            settings = settings | {
                "names": [_observable(x, observables) for x in settings["names"]]
            }
        return PARTS[stored["kind"]](**settings)
    name = stored["name"]
    if given is None:
        raise JaxtagError(
            f"its {role} is your own {name}, and a file never names code to import. "
            f"Pass --{role} MODULE:{name.rpartition('.')[2]}, or in Python, Tagger.load(path, {role}=...)"
        )
    learned = {x: _frozen(settings[x]) for x in SET_BY_TRAINING[role] if x in settings}
    if isinstance(given, type):
        given = _built(given, settings)
    if role == "model" and hasattr(given, "clone"):
        given = given.clone(**{x: value for x, value in learned.items() if x in settings_of(given)})
    elif role == "inputs" and isinstance(given, inputs.Inputs):
        given = given.changed(**learned)
    else:
        raise JaxtagError(
            f"its {role} is your own {name}: pass that class or an instance of it, not {given!r}"
        )
    found = as_json(settings_of(given))
    for setting in (x for x in settings if x in found and not _holds_code(settings[x])):
        if found[setting] != settings[setting]:
            raise JaxtagError(
                f"it was trained with {name}({setting}={settings[setting]!r}), not {found[setting]!r}"
            )
    return given


def _observable(stored: Any, observables: Sequence[Callable[..., Any]]) -> Any:
    if isinstance(stored, str):
        return stored
    if found := [x for x in observables if name_of(x) == stored["code"]]:
        return found[0]
    raise JaxtagError(
        f"it reads your own observable {stored['code']}, and a file never names code to import. "
        f"Pass --features MODULE:{stored['code']}, or in Python, Tagger.load(path, observables=[...])"
    )


def _built(cls: type, settings: dict[str, Any]) -> Any:
    """An instance with the stored settings, as far as they are plain values that its constructor takes."""
    takes = inspect.signature(cls).parameters
    plain = {
        name: _frozen(x) for name, x in settings.items() if name in takes and not _holds_code(x)
    }
    with users_code(f"building {name_of_code(cls)}"):
        return cls(**plain)


def _holds_code(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(map(_holds_code, value)))


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
