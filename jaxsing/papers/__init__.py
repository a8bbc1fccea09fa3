"""The settings of the papers that jaxsing follows."""

from jaxsing.papers import guo

__all__ = ["guo"]
