"""Does our particle flow agree with Delphes's CMS card? Compare the five features of quark and gluon jets."""

import argparse

import jaxtag
from benchmarks.inputs import REFERENCE
from jaxtag.inputs.features import QUARK_GLUON
from jaxtag.metrics import Estimate, mean_of
from jaxtag.scripting.running import print_table
from jaxtag.simulation import PtWindow, QuarkGluonSample, Request, simulate
from validation.comparison import shifts


def feature_means(jets: jaxtag.Jets) -> dict[str, Estimate]:
    return {
        name: mean_of(x)
        for name, x in jaxtag.substructure.features(jets, QUARK_GLUON, radius=0.4).items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "reference",
        nargs="?",
        default=REFERENCE.with_name("pf_jets.npz"),
        help="leading Delphes jets of qq (label 1) and gg events, within the bin's window",
    )
    parser.add_argument("--pt", default="200-220")
    parser.add_argument("--jets", default=5000, type=int, help="of each flavour")
    parser.add_argument("--seed", default=1, type=int)
    options = parser.parse_args()

    delphes = jaxtag.Labelled.from_tables(jaxtag.data.read_jets(options.reference))
    samples = (
        QuarkGluonSample(x, PtWindow.parse(options.pt), options.seed, paper_cuts=False)
        for x in ("qq", "gg")
    )
    ours = jaxtag.Labelled.from_tables(*simulate([Request(x, options.jets) for x in samples]))
    print(
        f"Means of {len(ours.jets):,} of our jets against those of {len(delphes.jets):,} from Delphes:"
    )
    rows = (
        [name, *shifts(*(feature_means(x.of_class(label)) for x in (ours, delphes))).values()]
        for name, label in (("quark", 1), ("gluon", 0))
    )
    print_table([["Flavour", *QUARK_GLUON], *rows])


if __name__ == "__main__":
    main()
