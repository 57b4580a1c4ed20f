import numpy as np
import pytest

from jaxtag.data.formats import delphes, source


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(source, "JETS_PER_BATCH", 16)
    monkeypatch.setattr(delphes, "IDS_PER_BATCH", 2**13)


@pytest.fixture
def data(pf):
    return pf.select(np.arange(49))
