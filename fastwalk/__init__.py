"""A JIT-compiled Monte Carlo simulator for Random Walk Bandits.

The public names are listed in `__init__.pyi`, and stay as they are from release to release. Each is
imported on first use, so that `fastwalk --help` loads no Numba.
"""

import lazy_loader

__version__ = "2.0.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
