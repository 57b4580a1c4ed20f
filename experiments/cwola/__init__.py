"""The quark/gluon experiment. Run it with ``python -m experiments.cwola``, or call `main` with the same arguments."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs={"__main__": ["main"]})
