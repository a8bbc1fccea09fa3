"""What the panels share: colours that colour-blind readers can tell apart, and their axes."""

from typing import Any

from matplotlib import cbook
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

# Okabe and Ito's blue, vermilion, green, purple, orange, sky blue and black.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
SHADE = "#E8E8E8"


def require(result: Any, kind: Any, maker: str) -> None:
    """Refuse to draw anything but what the function `maker` returns."""
    if not isinstance(result, kind):
        raise TypeError(f"this plot takes the result of {maker}, got {type(result).__name__}")


def axes_or_new(ax: Axes | None) -> Axes:
    """`ax`, or the axes of a new figure."""
    if ax is not None and not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, got {type(ax).__name__}")
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def styled(style: dict[str, Any], **defaults: Any) -> dict[str, Any]:
    """A user's style for a line over the defaults, whichever aliases either uses."""
    return cbook.normalize_kwargs(defaults, Line2D) | cbook.normalize_kwargs(style, Line2D)


def next_colour(ax: Axes) -> str:
    """The first colour of the palette that no line on `ax` has."""
    used = [line.get_color() for line in ax.lines if isinstance(line.get_color(), str)]
    return min(PALETTE, key=used.count)
