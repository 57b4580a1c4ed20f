import h5py
import numpy as np
import pytest

from benchmarks import files
from jaxtag import JaxtagError
from jaxtag._utils.writing import atomic_path
from jaxtag.data import JetTable, read_jets, write_jets


@pytest.fixture
def table(pf):
    jets = pf.jets[:20]
    real = jets.pt > 0
    constituents = {name: values[real] for name, values in files.polar(jets).items()}
    return JetTable(
        real.sum(axis=1, dtype=np.int32), constituents, {"label": pf.labels[:20]}, {"note": "η"}
    )


def assert_same(a, b):
    np.testing.assert_equal(vars(a), vars(b))


@pytest.mark.parametrize("jets", [20, 0])
def test_a_file_returns_what_was_written(table, pf, tmp_path, jets):
    write_jets(tmp_path / "jets.h5", table.slice(0, jets))
    read = read_jets(tmp_path / "jets.h5")
    assert_same(read, table.slice(0, jets))
    np.testing.assert_array_equal(read.to_jets().pt, pf.jets.pt[:jets, : read.count.max(initial=0)])


def test_a_version_1_file_still_opens(table, data_folder):
    assert_same(read_jets(data_folder / "v1" / "jets.h5"), table)


def test_damage_is_never_read_as_jets(table, tmp_path, rng):
    path = tmp_path / "jets.h5"
    write_jets(path, table)
    whole, refusals = path.read_bytes(), []
    flipped = [
        whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :]
        for at in rng.integers(len(whole), size=300)
    ]
    for content in (b"", whole[: len(whole) // 2], *flipped):
        path.write_bytes(content)
        try:
            assert_same(read_jets(path), table)  # some bytes are unused
        except JaxtagError as error:
            refusals.append(str(error))
    assert len(refusals) > 200
    assert all("jets.h5" in message for message in refusals)


def test_foreign_and_newer_files_are_refused(table, tmp_path):
    path = tmp_path / "jets.h5"
    h5py.File(path, "w").close()
    with pytest.raises(JaxtagError, match="has no pt, eta and phi"):
        read_jets(path)
    write_jets(path, table)
    with h5py.File(path, "r+") as file:
        file.attrs["version"] = 99
    with pytest.raises(JaxtagError, match="version 99 is newer"):
        read_jets(path)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def write_half():
        with atomic_path(tmp_path / "file") as temporary:
            temporary.write_text("half")
            raise OSError(28, "full")

    (tmp_path / "file").write_text("old")
    with pytest.raises(JaxtagError, match="No space left"):
        write_half()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
