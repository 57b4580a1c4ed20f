"""The `Jets` container, kinematics, and the driver that applies a one-jet function to many jets."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
