"""`Tagger`, its file, the table of named taggers, and what a tagger remembers of its training jets."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
