"""Building blocks for command-line programs. The `jaxtag` command and the experiments are made of them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
