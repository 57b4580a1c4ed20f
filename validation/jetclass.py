"""Score our copy of JetClass with ParticleNet's published weights, which needs weaver-core; and with our network."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

import jaxtag
from jaxtag.metrics import accuracy, confusion_matrix, mean_of
from jaxtag.scripting import add_worker_arguments, print_table
from jaxtag.simulation import JETCLASS_CLASSES, Sample
from validation.simulated import labelled_jets

PUBLISHED_ACCURACY, PUBLISHED_CONSTITUENTS = 0.844, 39.3  # with all 17 inputs
MOST_PARTICLES, NEIGHBOURS, JETS_PER_BATCH = 128, 16, 20
KINEMATIC_INPUTS = 7
TRACKS, VALIDATION_JETS = ("d0", "dz", "d0_error", "dz_error"), 300
LEPTONS, PHOTON = (11, 13), 22


def published_network(path: Path) -> tuple[Any, int]:
    """The network, and how many inputs it reads."""
    import torch
    from weaver.nn.model.ParticleNet import ParticleNet

    state = torch.load(path, map_location="cpu", weights_only=True)
    state = {name.removeprefix("mod."): tensor for name, tensor in state.items()}
    inputs = len(state["bn_fts.weight"])
    network = ParticleNet(
        inputs,
        len(JETCLASS_CLASSES),
        conv_params=[(NEIGHBOURS, (width,) * 3) for width in (64, 128, 256)],
        fc_params=[(256, 0.1)],
        use_fusion=False,
        trim=False,
    )
    network.load_state_dict(state)
    return network.eval(), inputs


def network_inputs(jets: jaxtag.Jets, count: int) -> Float[np.ndarray, "jets inputs particles"]:
    """The inputs that the network was trained with, standardised in its way. The last two are Δη and Δφ."""
    pt, eta, phi, mass, pid = map(np.asarray, (jets.pt, jets.eta, jets.phi, jets.mass, jets.pid))
    energy = np.hypot(pt * np.cosh(eta), mass)
    transverse, pz, jet_energy = (
        x.sum(axis=1, keepdims=True) for x in (pt * np.exp(1j * phi), pt * np.sinh(eta), energy)
    )
    jet_pt = np.abs(transverse)
    jet_eta = np.arcsinh(pz / jet_pt)
    deta = np.sign(jet_eta) * (eta - jet_eta)  # outwards
    dphi = np.angle(np.exp(1j * phi) / transverse)
    log_pt, log_energy = (np.log(np.where(pt > 0, x, 1)) for x in (pt, energy))
    columns = [
        0.7 * (log_pt - 1.7),
        0.7 * (log_energy - 2.0),
        0.7 * (log_pt - np.log(jet_pt) + 4.7),
        0.7 * (log_energy - np.log(jet_energy) + 4.7),
        4 * (np.hypot(deta, dphi) - 0.2),
    ]
    if count > KINEMATIC_INPUTS:
        extra = {name: np.asarray(x) for name, x in jets.particle_inputs.items()}
        is_track, is_lepton = extra["d0_error"] > 0, np.isin(np.abs(pid), LEPTONS)
        columns += [
            is_track * np.sign(pid) * np.where(is_lepton, -1, 1),
            is_track & ~is_lepton,
            ~is_track & (pid != PHOTON),
            pid == PHOTON,
            *(np.abs(pid) == lepton for lepton in LEPTONS),
            *(
                x
                for name in ("d0", "dz")
                for x in (np.tanh(extra[name]), extra[f"{name}_error"].clip(0, 1))
            ),
        ]
    return np.stack([*columns, deta, dphi], axis=1).clip(-5, 5).astype(np.float32)


def published_scores(weights: Path, jets: jaxtag.Jets) -> Float[np.ndarray, "jets classes"]:
    import torch

    network, count = published_network(weights)
    inputs, is_real = network_inputs(jets, count), np.asarray(jets.pt > 0)[:, None]
    sizes, scores = is_real.sum(axis=(1, 2)), np.zeros((len(jets), len(JETCLASS_CLASSES)))
    for rows in np.array_split(np.argsort(sizes), -(-len(jets) // JETS_PER_BATCH)):
        width = np.clip(sizes[rows].max(), NEIGHBOURS + 1, MOST_PARTICLES)
        features, mask = (torch.from_numpy(x[rows, :, :width]) for x in (inputs, is_real))
        with torch.inference_mode():
            scores[rows] = network(features[:, -2:], features, mask).softmax(dim=1)
    return scores


def report(weights: Path, sample: jaxtag.Labelled) -> None:
    scores = published_scores(weights, sample.jets)
    found = accuracy(sample.labels, scores)
    print(f"{weights.name} on {len(scores):,} jets has an accuracy of {found}. By true class:")
    print_table(
        [["", *JETCLASS_CLASSES]]
        + [
            [name, *(f"{share:.3f}" for share in row)]
            for name, row in zip(
                JETCLASS_CLASSES, confusion_matrix(sample.labels, scores), strict=True
            )
        ]
    )


def report_our_network(
    train: jaxtag.Labelled, validation: jaxtag.Labelled, test: jaxtag.Labelled
) -> None:
    for title, columns in ("with", TRACKS), ("without", ()):
        start = jaxtag.default_tagger("subjet_net", train.jets, particle_inputs=columns)
        tagger = start.fit(train, validation, balance=False)
        found = accuracy(test.labels, tagger.score(test.jets))
        print(
            f"From {len(train.jets):,} jets, subjet_net {title} d0 and dz has an accuracy of {found}."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("weights", nargs="*", type=Path, help="ParticleNet_full.pt, ParticleNet_kin.pt, or both")
    add("--jets", default=2_000, type=int, help="of each class")
    add("--train", type=int, metavar="N", help="also train subjet_net, on N jets of each class")
    add("--detector", help="in place of the set's own")
    add("--seed", default=1, type=int)
    add_worker_arguments(parser)
    options = parser.parse_args()

    samples = [Sample(f"jetclass-{name.lower()}", seed=options.seed) for name in JETCLASS_CLASSES]
    if options.detector:
        samples = [replace(x, detector=options.detector, cuts=x.parts.cuts) for x in samples]

    ours = labelled_jets(options, samples, options.jets, "test")
    print(
        f"Our jets have {mean_of(np.count_nonzero(ours.jets.pt, axis=1))} constituents, and JetClass's "
        f"{PUBLISHED_CONSTITUENTS}. There, the full network's accuracy is {PUBLISHED_ACCURACY}."
    )
    for weights in options.weights:
        report(weights, ours)
    if options.train:
        train = labelled_jets(options, samples, options.train, "train")
        validation = labelled_jets(options, samples, VALIDATION_JETS, "validation")
        report_our_network(train, validation, ours)


if __name__ == "__main__":
    main()
