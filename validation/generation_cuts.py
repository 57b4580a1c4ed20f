"""Do the generation cuts sculpt the jets? Compare them, and a usual tight cut, with looser ones."""

import argparse

import numpy as np

import jaxtag
from jaxtag.scripting import print_table, progress_bar
from jaxtag.simulation import GenerationCuts, PtWindow, Request, Sample, simulate
from validation.comparison import differences

CUTS = {
    "loose": GenerationCuts(parton=0.35, cone=0.7),
    "default": GenerationCuts(),
    "parton cut of 0.8 alone": GenerationCuts(parton=0.8, cone=0),
}


def main() -> None:
    from scipy.stats import ks_2samp

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pt", default="350-450", type=PtWindow.parse)
    parser.add_argument("--jets", default=8000, type=int)
    parser.add_argument("--seed", default=1, type=int)
    options = parser.parse_args()

    rows = []
    for process in ("top", "qcd"):
        # Samples with different cuts have different Pythia seeds, so they are independent.
        samples = [Sample(process, options.pt, options.seed, cuts=cuts) for cuts in CUTS.values()]
        with progress_bar(process) as report:
            tables = simulate([Request(sample, options.jets) for sample in samples], report=report)
        loose, *others = (table.to_jets() for table in tables)
        for name, jets in zip(list(CUTS)[1:], others, strict=True):
            shifts = differences(jets, loose)
            spectra = [
                np.asarray(jaxtag.substructure.features(x, "pt", radius=1.5)["pt"])
                for x in (jets, loose)
            ]
            rows.append([process, name, *shifts.values(), f"{ks_2samp(*spectra).pvalue:.2g}"])
    print("Means against those with loose cuts, and the KS test of the pT spectrum:")
    print_table([["Sample", "Cuts", *shifts, "KS p"], *rows])


if __name__ == "__main__":
    main()
