"""Analyses of any taggers and jets. Each has a function for its numbers, and one for a report's section."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
