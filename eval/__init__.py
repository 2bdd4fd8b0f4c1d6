"""The public Python API. The names in `__init__.pyi` are kept from release to release; all others are internal."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
