import subprocess
import sys

import awkward as ak
import jax
import numpy as np
import pytest

from benchmarks import files
from jaxtag import JaxtagError, Jets
from jaxtag.jets.batching import MAX_CONSTITUENTS, map_jets
from jaxtag.jets.kinematics import centred, total
from jaxtag.jets.particle_types import NEUTRAL_HADRON, PHOTON, charge_sign, particle_type


def columns(shape=(4, 3)):
    return {
        "pt": np.ones(shape),
        "eta": np.zeros(shape),
        "phi": np.zeros(shape),
        "mass": np.zeros(shape),
    }


def scalar_sum(jet):
    return jet.pt.sum()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("pt", np.nan),
        ("pt", -1),
        ("pt", np.inf),
        ("eta", np.nan),
        ("phi", 170),
        ("mass", -5),
        ("mass", np.nan),
    ],
)
def test_unphysical_values_are_refused_by_jet(name, value):
    arrays = columns()
    arrays[name][2, 1] = value
    with pytest.raises(JaxtagError, match=f"jet 2, constituent 1: {name}"):
        Jets.from_pt_eta_phi(**arrays)


def test_a_mass_that_is_negative_by_rounding_counts_as_zero():
    jets = Jets.from_pt_eta_phi(**columns() | {"mass": np.full((4, 3), -1e-4)})
    assert not jets.zero_padded().mass.any()


def test_ragged_and_mismatched_arrays_are_refused():
    with pytest.raises(JaxtagError, match="rectangular"):
        Jets.from_pt_eta_phi([[1, 2], [1]], [[0, 0], [0]], [[0, 0], [0]])
    with pytest.raises(JaxtagError, match="one shape"):
        Jets.from_pt_eta_phi(**columns() | {"eta": np.zeros((4, 2))})


@pytest.mark.parametrize("shape", [(0, 5), (3, 0), (1, 1), (2500, 70), (5, 300)])
def test_the_driver_keeps_every_jet_and_constituent_in_order(shape, rng):
    pt = rng.random(shape) * (rng.random(shape) < rng.random((shape[0], 1)) ** 3)
    jets = Jets.from_pt_eta_phi(**columns(shape) | {"pt": pt})
    np.testing.assert_allclose(map_jets(scalar_sum, jets), pt.sum(axis=1), rtol=1e-5)


def test_the_driver_serves_traced_and_captured_jets():
    jets = Jets.from_pt_eta_phi(**columns())
    np.testing.assert_array_equal(jax.jit(lambda x: map_jets(scalar_sum, x))(jets), [3] * 4)
    np.testing.assert_array_equal(jax.jit(lambda x: x * map_jets(scalar_sum, jets))(2), [6] * 4)


def test_jets_past_the_limit_are_refused():
    with pytest.raises(JaxtagError, match="limit"):
        map_jets(scalar_sum, Jets.from_pt_eta_phi(**columns((1, MAX_CONSTITUENTS + 1))))


def test_importing_kernels_starts_no_device_and_changes_no_setting():
    code = """
import sys, jax
before = dict(jax.config.values)
import jaxtag.images, jaxtag.substructure
assert not {"flax", "matplotlib", "h5py", "numba"} & set(sys.modules)
import jaxtag.evaluation
from jax._src import xla_bridge
assert not xla_bridge.backends_are_initialized()
assert all(jax.config.values[name] == value for name, value in before.items())
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def four_vectors(jets):
    pt, eta, phi, mass = (x.astype(float) for x in (jets.pt, jets.eta, jets.phi, jets.mass))
    return {
        "px": pt * np.cos(phi),
        "py": pt * np.sin(phi),
        "pz": pt * np.sinh(eta),
        "energy": np.hypot(pt * np.cosh(eta), mass),
    }


def assert_same(ours, jets, atol=1e-4):
    for name in ("pt", "eta", "phi", "mass"):
        np.testing.assert_allclose(
            getattr(ours, name), getattr(jets, name)[:, : ours.pt.shape[1]], atol=atol
        )


def test_four_vectors_on_the_host_and_under_grad(pf, fat):
    jets = pf.jets[:30]
    assert_same(Jets.from_four_vectors(**four_vectors(jets)), jets)

    # These are massless, so rounding puts E² − p² on either side of 0. dm/dE is E / m for all.
    vectors = four_vectors(fat.jets[0])
    gradient = jax.jit(jax.grad(lambda v: total(centred(Jets.from_four_vectors(**v))).mass))(
        vectors
    )
    sums = {name: x.sum() * (1 if name == "energy" else -1) for name, x in vectors.items()}
    mass = np.sqrt(2 * sums["energy"] ** 2 - sum(x**2 for x in sums.values()))
    for name, values in gradient.items():
        np.testing.assert_allclose(
            values, sums[name] / mass * (fat.jets.pt[0] > 0), rtol=2e-3, atol=1e-3
        )


@pytest.mark.parametrize(
    ("vector", "cause"),
    [
        ((0, 0, 5, 5), "no pT"),
        ((3, 4, 0, 1), "mass"),
        ((3, 4, 0, -5), "mass"),
        ((np.nan, 0, 0, 1), "pt"),
    ],
)
def test_impossible_four_vectors_are_refused(vector, cause):
    with pytest.raises(JaxtagError, match=f"jet 1, constituent 0.*{cause}"):
        Jets.from_four_vectors(*([[0], [x]] for x in vector))


def test_awkward_arrays_of_either_coordinates(pf):
    jets = pf.jets[:30]
    vectors = four_vectors(jets)
    polar = {"pt": jets.pt, "eta": jets.eta, "phi": jets.phi}
    for fields in (vectors, polar | {"m": jets.mass}, polar | {"E": vectors["energy"]}):
        real = jets.pt > 0
        array = ak.unflatten(
            ak.zip({name: x[real] for name, x in (fields | {"pid": jets.pid}).items()}),
            real.sum(axis=1),
        )
        ours = Jets.from_awkward(array)
        assert_same(ours, jets, atol=0.1)
        np.testing.assert_array_equal(ours.pid, jets.pid[:, : real.sum(axis=1).max()])


def test_awkward_arrays_of_option_type():
    particle = {"pt": 5.0, "eta": 1.0, "phi": 2.0}
    jets = Jets.from_awkward(ak.Array([[None, particle], None, [], [particle]]))
    assert jets.pt.tolist() == [[0, 5], [0, 0], [0, 0], [5, 0]]
    with pytest.raises(JaxtagError, match=r"jet 1.*None"):
        Jets.from_awkward(ak.Array([[particle], [particle | {"eta": None}]]))
    with pytest.raises(JaxtagError, match="flatten"):
        Jets.from_awkward(ak.Array([[[particle]]]))


def test_vertices_are_not_taken_for_momenta_but_vector_arrays_are_read():
    place = {"x": 3.0, "y": 4.0, "z": 0.0, "t": 5.0}
    assert (
        Jets.from_awkward(
            ak.Array([[place | {"pt": 9.0, "eta": 0.0, "phi": 0.0, "energy": 9.0}]])
        ).pt
        == 9
    )
    assert Jets.from_awkward(ak.Array([[place]])).pt == 5


def test_charges_count_in_awkward_arrays_and_forward_ids_are_neutral():
    def charges(**fields):
        records = [
            [
                {"pt": 5.0, "eta": 0.0, "phi": 0.0} | dict(zip(fields, x, strict=True))
                for x in zip(*fields.values(), strict=True)
            ]
        ]
        return charge_sign(Jets.from_awkward(ak.Array(records)).pid)[0].tolist()

    assert charges(charge=[1, 0, -1]) == [1, 0, -1]
    assert charges(PdgId=[1, 2, 211, 11]) == [0, 0, 1, -1]
    assert charges(pid=[1, 2, 211, 130, 11], Charge=[0, 0, 0, -1, 1]) == [0, 0, 0, -1, 1]
    lists = {name: [[1.0, 2.0]] for name in ("pt", "eta", "phi")}
    assert Jets.from_awkward(ak.Array(lists | {"charge": [0.3], "Mass": [80.0]})).pid is None
    assert particle_type(np.array([1, 2])).tolist() == [NEUTRAL_HADRON, PHOTON]


@pytest.mark.parametrize("codes", [range(13), range(1, 6), range(30), [0, 1, 2] * 3])
def test_a_users_own_type_codes_are_not_taken_for_pdg_ids(codes):
    with pytest.raises(JaxtagError, match="must hold PDG ids"):
        Jets.from_pt_eta_phi(**columns((1, len(codes))), pid=[list(codes)])


@pytest.mark.parametrize("filler", [np.nan, -999, -1])
def test_placeholders_are_padding(filler, pf):
    jets = pf.jets[:30]
    polar = {name: np.where(jets.pt > 0, x, filler) for name, x in files.polar(jets).items()}
    vectors = {name: np.where(jets.pt > 0, x, filler) for name, x in four_vectors(jets).items()}
    assert_same(Jets.from_pt_eta_phi(**polar), jets)
    assert_same(Jets.from_four_vectors(**vectors), jets)
