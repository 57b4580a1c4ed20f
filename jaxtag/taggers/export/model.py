"""`export_onnx`: a trained tagger as an ONNX file."""

import json
from importlib.util import find_spec

from jaxtag import __version__
from jaxtag._ops.lowering import lowerings
from jaxtag._utils.errors import JaxtagError, users_code
from jaxtag._utils.files import PathLike
from jaxtag._utils.settings import name_of_code
from jaxtag._utils.writing import write_atomically
from jaxtag.inputs.slots import WIDTH_STEP
from jaxtag.taggers.export.signature import OUTPUT, signature_of
from jaxtag.taggers.tagger import Tagger


def export_onnx(tagger: Tagger, path: PathLike) -> str:
    """Write a tagger as an ONNX model, with its preprocessing, for any numbers of jets and slots.

    A network's inputs are ``pt``, ``eta``, ``phi`` and ``mass``, and ``pid`` and any extra columns if it
    reads them. A BDT's inputs are its features, by name. The output is ``score``, as from `Tagger.score`.

    Args:
        tagger: A trained tagger, built-in or your own.
        path: The file to write.

    Returns:
        A description of the inputs and the output, which the file also holds.

    Example:
        >>> print(export_onnx(tagger, "model.onnx"))
    """
    tagger.require_weights()
    if not find_spec("onnx"):
        raise JaxtagError("exporting needs the onnx package: pip install onnx")
    import onnx

    from jaxtag.taggers.export.building import build_model

    inputs, function = signature_of(tagger)
    subject = f"exporting {name_of_code(tagger.model)}, for which the number of slots is a symbol and no int,"
    with lowerings(False), users_code(subject):
        model = build_model(function, inputs, tagger.inputs.length or WIDTH_STEP)

    kept = {x.name for x in model.graph.input}
    lines = [
        f"{x.name}: {x.dtype.__name__} ({', '.join(x.axes)}), {x.meaning}"
        for x in inputs
        if x.name in kept
    ]
    if len(tagger.classes) == 2:
        lines.append(f"{OUTPUT}: float32 (jets), the probability of {tagger.classes[1]}")
    else:
        lines.append(
            f"{OUTPUT}: float32 (jets, classes), the probabilities of {', '.join(tagger.classes)}"
        )
    account = "\n".join([*lines, f"It uses opset {model.opset_import[0].version}."])
    model.producer_name, model.producer_version, model.doc_string = "jaxtag", __version__, account
    onnx.helper.set_model_props(
        model, {name: json.dumps(x) for name, x in tagger.describe().items()}
    )
    onnx.checker.check_model(model)
    write_atomically(path, model.SerializeToString())
    return account
