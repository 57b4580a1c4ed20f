"""Jets from Pythia 8 and a fast detector, cached in shards."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
