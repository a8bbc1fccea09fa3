"""Why small neural networks stall on plateaus: exact learning dynamics and their basins.

Importing jaxsing turns on JAX's 64-bit mode. Everything else loads when it is first used.
"""

import os
import sys

import lazy_loader

if "jax" in sys.modules:
    sys.modules["jax"].config.update("jax_enable_x64", True)
else:
    os.environ["JAX_ENABLE_X64"] = "1"

__version__ = "0.4.0"

# The public names are listed in __init__.pyi, which type checkers read too.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
