"""Results drawn on matplotlib axes.

Each function takes a result and the axes to draw on, makes new ones if there are none, and
returns them. Further keywords, such as `color` and `label`, style its lines.
"""

import lazy_loader

# Each loads when it is first used, so that the picture of a fit does not wait for diffrax.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
