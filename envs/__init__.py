"""Worlds. `__init__.pyi` has the names for environments in other packages, which are kept from release to release."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
