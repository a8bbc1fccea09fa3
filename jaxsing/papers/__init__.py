"""The settings of the papers that jaxsing follows."""

from jaxsing.papers import chen, guo

__all__ = ["chen", "guo"]
