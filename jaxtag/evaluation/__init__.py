"""Comparing taggers: figures, a report's sections, and the folder that a run leaves behind."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
