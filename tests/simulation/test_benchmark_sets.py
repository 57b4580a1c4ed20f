import re

import numpy as np
import pytest

from jaxtag.simulation import JETCLASS_CLASSES, Sample
from jaxtag.simulation.shards import Shard
from jaxtag.simulation.truth import outgoing
from jaxtag.simulation.worker import make_generator
from jaxtag.substructure import features
from tests.simulation.particles import first_jets
from validation.early_vetoes import one_side

LIGHT, LEPTON, NEUTRINO = "q", "l", "v"
KINDS = dict.fromkeys((1, 2, 3), LIGHT) | {4: "c", 5: "b", 21: "g"}
KINDS |= dict.fromkeys((11, 13), LEPTON) | dict.fromkeys((12, 14, 16), NEUTRINO)
FINAL_STATES = {
    "QCD": "[bcgq]vv",
    "Hbb": "bbvv",
    "Hcc": "ccvv",
    "Hgg": "ggvv",
    "H4q": "[bcq]{4}vv",
    "Hqql": "[bc]*l[q]*vvv",
    "Zqq": "(bb|cc|qq)vv",
    "Wqq": "[bcq]{2}vv",
    "Tbqq": "bb[bcq]{4}",
    "Tbl": "bbllvv",
}


@pytest.mark.parametrize("name", JETCLASS_CLASSES)
def test_each_class_of_jetclass_has_its_decay_and_its_label(name):
    sample = Sample(f"jetclass-{name.lower()}")
    record = make_generator(Shard(sample, "train", 0)).generate(8).record
    rows = outgoing(record)
    for event in range(8):
        kinds = sorted(KINDS[abs(pid)] for pid in record.pid[rows][record.event[rows] == event])
        assert re.fullmatch(FINAL_STATES[name], "".join(kinds))
    assert sample.describe()["classes"][sample.parts.label] == name


@pytest.mark.parametrize(
    ("name", "mean", "spread"), [("quark", 33.40, 13.34), ("gluon", 53.22, 15.76)]
)
@pytest.mark.slow
def test_quark_and_gluon_jets_have_the_public_sets_particles(name, mean, spread):
    table = first_jets(Sample(f"{name}-reference"), 500)
    assert table.count.mean() == pytest.approx(mean, abs=3 * spread / np.sqrt(len(table)))
    assert np.mean(table.constituents["pid"] == 22) == pytest.approx(0.458, abs=0.03)
    assert set(np.abs(table.constituents["pid"])) <= {11, 13, 22, 130, 211, 321, 2112, 2212}
    assert len(set(table.columns["event"])) == len(table)


@pytest.mark.parametrize(("name", "constituents"), [("top", 50.3), ("qcd", 38.7)])
def test_top_and_qcd_jets_have_the_constituents_of_delphes(name, constituents):
    table = first_jets(Sample(f"{name}-reference"), 500)
    assert list(table.constituents) == ["pt", "eta", "phi"]
    assert table.count.mean() == pytest.approx(constituents, abs=3.5)
    found = features(table.to_jets(), ["pt", "m"], radius=0.8)
    assert 549 < found["pt"].min() < found["pt"].max() < 651
    assert (np.median(found["m"]) > 160) == (name == "top")


@pytest.mark.parametrize("name", ["top-reference", "gluon-reference"])
@pytest.mark.slow
def test_the_events_that_are_vetoed_early_hold_few_jets(name):
    (kept, kept_of), (lost, lost_of) = (
        one_side(Sample(name), 1, keeps_passing=side) for side in (True, False)
    )
    assert 500 / kept_of < 0.8
    assert len(lost) / lost_of < 0.025 * len(kept) / kept_of
