"""evalrun's public Python names, listed in __init__.pyi. Each is imported on first use."""

import lazy_loader

from evalrun.base.version import VERSION

__version__ = VERSION
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.insert(0, "__version__")
