"""A figure in the page, which pyplot knows nothing of."""

import threading
import warnings
from collections.abc import Callable
from typing import Any
from unittest import mock

from matplotlib.figure import Figure

# Importing ipympl would make it the backend of every later figure in the notebook.
with mock.patch("matplotlib.use"):
    from ipympl.backend_nbagg import Canvas, FigureManager


class LazyCanvas(Canvas):
    """Calls `paint` when the page asks for a frame.

    matplotlib is not safe in threads. This way the background only calls `refresh`, and the kernel
    paints whatever is newest, once, however many results have come in the meantime.
    """

    def __init__(self, figure: Figure, paint: Callable[[], Any]) -> None:
        super().__init__(figure)
        with warnings.catch_warnings():  # traitlets warns of ipympl's toolbar.
            warnings.filterwarnings("ignore", "Passing unrecognized arguments", DeprecationWarning)
            FigureManager(self, 0)
        self.toolbar_visible = self.header_visible = self.footer_visible = self.resizable = False
        self._paint, self._is_due, self._painting = paint, False, threading.RLock()

    def refresh(self) -> None:
        """Tell the page to ask for a frame. Any thread may."""
        self._is_due = True
        self.draw_idle()

    def painted(self) -> Figure:
        """The figure, brought up to date."""
        with self._painting:
            self._paint()
            return self.figure

    def draw(self) -> None:
        """Send a frame."""
        with self._painting:
            self._is_due = False
            self._paint()
            # The page drops a frame that is overtaken, which would spoil all later differences.
            self._force_full = True
            super().draw()
        if self._is_due:  # The page ignores `refresh` while it waits for a frame.
            self.draw_idle()
