"""Jets at rest: tables of constituents, and the HDF5 files that hold them."""

from jaxtag.data.columns import write_columns
from jaxtag.data.hdf5 import read_jets, write_jets
from jaxtag.data.table import JetTable

__all__ = ["JetTable", "read_jets", "write_columns", "write_jets"]
