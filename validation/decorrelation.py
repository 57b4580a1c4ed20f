"""What a flat mass costs: a free network, the same with a quantile map, one trained with --decorrelate m, and N2."""

import argparse

import numpy as np

import jaxtag
from jaxtag.metrics import Target, WorkingPoint, sculpting
from jaxtag.scripting import add_worker_arguments, print_table
from jaxtag.simulation import PtWindow, Sample
from jaxtag.training import QuantileMap
from validation.simulated import labelled_jets

RADIUS, MODEL = 0.8, "subjet_net"
SIZES = {"w": (36_000, 4_000, 30_000), "top": (5_000, 500, 20_000)}  # of each class, in each split


def _samples(signal: str, seed: int) -> list[Sample]:
    if signal == "top":
        return [Sample(f"{name}-reference", seed=seed) for name in ("qcd", "top")]
    return [Sample(name, PtWindow(400, 500), seed=seed, jets=RADIUS) for name in ("qcd", "w")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("signal", choices=SIZES)
    parser.add_argument("--seed", default=3, type=int)
    add_worker_arguments(parser)
    options = parser.parse_args()
    jaxtag.devices.cache_compilations()
    train, validation, test = (
        labelled_jets(options, _samples(options.signal, options.seed), size, split)  # type: ignore[arg-type]
        for split, size in zip(("train", "validation", "test"), SIZES[options.signal], strict=True)
    )

    start, recipe = (
        jaxtag.default_tagger(MODEL, train.jets),
        jaxtag.default_recipe(MODEL, len(train.jets)),
    )
    free, flat = (
        start.fit(train, validation, recipe=recipe, seed=options.seed, decorrelate=x)
        for x in (None, "m")
    )
    qcd, tested = (
        jaxtag.substructure.features(x, ("m", "pt", "n2"), radius=RADIUS)
        for x in (train.of_class(0), test.jets)
    )

    def mapped(of_qcd: np.ndarray, of_test: np.ndarray) -> np.ndarray:
        found = QuantileMap.fit(of_qcd, np.c_[qcd["m"], qcd["pt"]], seed=options.seed)
        return found.logits(of_test, np.c_[tested["m"], tested["pt"]])

    logits = [
        np.diff(free.logits_of(free.inputs.encode(x)))[:, 0] for x in (train.of_class(0), test.jets)
    ]
    scores = {
        "Free network": logits[1],
        "Free network, then the map": mapped(*logits),
        "--decorrelate m": flat.score(test.jets),
        "N2, then the map": mapped(-qcd["n2"], -tested["n2"]),
    }
    rows, background = [["Tagger", "R50", "JSD", "By chance"]], test.labels == 0
    for name, own in scores.items():
        passes = WorkingPoint.of(Target("efficiency", 0.5), test.labels, own).passes(own)
        found = sculpting(tested["m"][background], passes[background])
        rows.append(
            [
                name,
                str(test.roc(own).rejection(0.5)),
                str(found.divergence),
                f"{found.by_chance:.2g}",
            ]
        )
    print_table(rows)
    print(
        f"Training took {free.provenance['seconds']} s, and {flat.provenance['seconds']} s with --decorrelate m."
    )


if __name__ == "__main__":
    main()
