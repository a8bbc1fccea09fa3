"""The figures and axes that results are drawn on."""

import math
from typing import Any, cast

import matplotlib
from matplotlib import cbook
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from jaxsing.singular.labelled import require_known


class ResultFigure(Figure):
    """A figure that a notebook shows once.

    A notebook shows the value of a cell's last line, and then each figure that pyplot has not shown
    yet. So when this is shown as a value, pyplot is told.
    """

    def _repr_mimebundle_(self, **options: Any) -> Any:
        if "inline" in matplotlib.get_backend():
            plt.close(self)
        elif getattr(self.canvas, "comm", None):  # Under ipympl, closing would kill the widget.
            from IPython.utils.capture import capture_output

            with capture_output():
                plt.figure(self)
                plt.show()
            return cast(Any, self.canvas)._repr_mimebundle_(**options)
        return None


def new_figure(
    columns: int, width: float = 5.0, height: float = 4.2, *, rows: int = 1, **options: Any
) -> tuple[Figure, list[Axes]]:
    """A figure and its panels, each of about this size in inches."""
    size = (width * columns + 1, height * rows)
    figure = plt.figure(figsize=size, layout="constrained", FigureClass=ResultFigure)
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def axes_or_new(ax: Axes | None) -> Axes:
    """`ax`, or the axes of a new figure."""
    if ax is not None and not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, got {type(ax).__name__}")
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def require(result: Any, kind: Any, maker: str) -> None:
    """Refuse to draw anything but what the function `maker` has returned."""
    if not isinstance(result, kind):
        raise TypeError(f"this plot takes the result of {maker}, got {type(result).__name__}")
    require_known(result)


def styled(style: dict[str, Any], **defaults: Any) -> dict[str, Any]:
    """A user's style for a line over the defaults, whichever aliases either uses."""
    return cbook.normalize_kwargs(defaults, Line2D) | cbook.normalize_kwargs(style, Line2D)


def whole_ticks(*axes: Any) -> None:
    """Tick these x or y axes only at whole numbers."""
    for axis in axes:
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def stride(length: int, most: int = 1024) -> int:
    """The step that takes at most `most` of so many things."""
    return max(1, math.ceil(length / most))
