"""Jet tagging at the LHC in JAX. Names load on first use, so importing starts nothing."""

import lazy_loader

__version__ = "0.9.1"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
