"""Sliders that keep an exact value.

The page rounds each value that it is given to the slider's step, and sends that back as if a user
had chosen it. Merely showing the explorer would then change the teacher.
"""

import math
from typing import Any

import ipywidgets as widgets
import numpy as np
from traitlets import validate


class _Exact(widgets.Widget):
    _unanswered: tuple = ()  # The values that the page has yet to send back rounded.

    def _reaching(self, value: Any) -> Any:
        """Lengthen the slider to hold a value from code, which ipywidgets would clip."""
        if np.min(value) < self.min == 0:
            raise ValueError(f"{self.description} must be at least 0, got {value}")
        if (largest := np.abs(value).max()) > self.max:
            self.max: float = math.ceil(2 * largest)
            self.min: float = -self.max if self.min else 0
        return value

    def set_state(self, sync_data: dict[str, Any]) -> None:
        """Take a message from the page, unless it only rounds a value that it was given."""
        if "value" in sync_data:
            given = (*self._unanswered, self.value)
            gaps = [np.abs(np.subtract(sync_data["value"], value)).max() for value in given]
            echoes = np.flatnonzero(np.array(gaps) < 0.501 * self.step)
            self._unanswered = self._unanswered[echoes[0] + 1 :] if len(echoes) else ()
            if len(echoes):
                return
        super().set_state(sync_data)

    def send_state(self, key: Any = None) -> None:
        """Note a value that the page will round. Another may be set before it answers."""
        if key == "value":
            steps = np.divide(self.value, self.step)
            if np.abs(steps - np.round(steps)).max() > 1e-9:
                self._unanswered += (self.value,)
        super().send_state(key)


class Slider(_Exact, widgets.FloatSlider):
    """For one number."""

    @validate("value")
    def _validate_value(self, proposal: Any) -> float:
        return self._reaching(proposal["value"])


class AngleSlider(_Exact, widgets.FloatSlider):
    """For degrees, from −180 to 180."""

    @validate("value")
    def _validate_value(self, proposal: Any) -> float:
        return math.remainder(proposal["value"], 360)


class RangeSlider(_Exact, widgets.FloatRangeSlider):
    """For the two ends of a range."""

    @validate("value")
    def _validate_value(self, proposal: Any) -> tuple[float, float]:
        low, high = proposal["value"]
        if low > high:
            raise ValueError(f"a range must be (lowest, highest), got {(low, high)}")
        return self._reaching((low, high))
