"""The sliders and menus, and their place in the page."""

import html
import re
from collections.abc import Callable
from typing import Any

import ipywidgets as widgets

from jaxsing.explore.picture import MAPS, WIDTH
from jaxsing.explore.scene import USUAL_RANGE, Plane, Scene
from jaxsing.explore.sliders import AngleSlider, RangeSlider, Slider
from jaxsing.network.mlp import MLP
from jaxsing.network.polar import Polar

_AXES = ("across", "up")
_STEP = 0.01
_LEAST_REACH = 3  # Of a slider, from 0.
_ERROR = "color: var(--jp-error-color1, firebrick)"


class Controls:
    """Calls `change(teacher=...)`, `change(plane=...)` or `recolour()` when a user moves one."""

    def __init__(
        self, scene: Scene, change: Callable[..., Any], recolour: Callable[[], Any]
    ) -> None:
        self._change, self._is_quiet, self._polar = change, False, Polar(scene.teacher)
        self._teacher: MLP | None = None
        self._plane: Plane = {}
        self.named: dict[str, Any] = {}
        self.status = widgets.HTML(layout={"flex": "1", "min_height": "28px"})
        rows: dict[str, list[Any]] = {}
        for name in self._polar.values:
            unit = re.match(r"[a-z]+(\d+)", name)
            title = f"Teacher's unit {unit[1]}" if unit else "Teacher's output"
            rows.setdefault(title, []).append(self._slider(name, scene.teacher.inputs))
        reset = widgets.Button(description="Reset teacher", layout={"width": "130px"})
        reset.on_click(lambda _: change(teacher=scene.teacher))
        self.named["reset"] = reset
        self.named["colour"] = widgets.Dropdown(
            options=list(MAPS), tooltip="What the colours show", layout={"width": "110px"}
        )
        self.named["colour"].observe(lambda _: recolour(), "value")
        plane = [control for axis in _AXES for control in self._axis(axis, scene.weights)]
        self._rows = [
            widgets.VBox([_row(*row) for row in rows.items()], layout={"max_height": "200px"}),
            _row("Map of starts", [*plane, self.named["colour"]]),
        ]

    def around(self, canvas: Any) -> Any:
        """The whole widget."""
        foot = widgets.HBox([self.status, self.named["reset"]])
        return widgets.VBox([*self._rows, foot, canvas], layout={"max_width": f"{WIDTH + 8}px"})

    def say(self, text: str, *, is_error: bool = False) -> None:
        """Show text, as text."""
        style = _ERROR if is_error else ""
        self.status.value = f'<span role="status" style="{style}">{html.escape(text)}</span>'

    def show(self, scene: Scene) -> None:
        """Put the controls at this scene, unless they made it."""
        if scene.teacher is not self._teacher:
            self._teacher, self._polar = scene.teacher, Polar(scene.teacher)
            for name, value in self._polar.values.items():
                self._put(self.named[name], value)
        if list(scene.plane.items()) != list(self._plane.items()):
            self._plane = scene.plane
            for axis, (name, ends) in zip(_AXES, scene.plane.items(), strict=True):
                self._put(self.named[axis], name)
                self._put(self.named[f"{axis}_range"], ends)

    def _put(self, control: Any, value: Any) -> None:
        self._is_quiet = True
        try:
            control.value = value
        finally:
            self._is_quiet = False

    def _slider(self, name: str, inputs: int) -> Any:
        reach = {"min": 0 if name.startswith("norm") else -_LEAST_REACH, "max": _LEAST_REACH}
        scale: dict[str, Any] = reach | {"step": _STEP}
        if name.startswith("angle"):
            step = 1 if inputs > 1 else 180
            scale = {"min": -180, "max": 180, "step": step, "readout_format": ".0f"}
        label = re.sub(r"^(angle|norm)\d+", r"\1", name).replace("angle", "angle (°)")
        self.named[name] = slider = (AngleSlider if name.startswith("angle") else Slider)(
            description=label,
            style={"description_width": "58px"},
            layout={"width": "253px"},
            **scale,
        )
        slider.add_class(f"jaxsing-{name}")
        slider.observe(self._move_teacher, "value")
        return slider

    def _axis(self, axis: str, weights: list[str]) -> list[Any]:
        self.named[axis] = menu = widgets.Dropdown(
            options=weights, tooltip=f"The weight that varies {axis}", layout={"width": "70px"}
        )
        self.named[f"{axis}_range"] = ends = RangeSlider(
            min=-_LEAST_REACH, max=_LEAST_REACH, step=_STEP, layout={"width": "250px"}
        )
        menu.observe(self._choose_weight, "value")
        ends.observe(self._move_range, "value")
        return [menu, ends]

    def _move_teacher(self, _: Any) -> None:
        if not self._is_quiet:
            values = {name: self.named[name].value for name in self._polar.values}
            self._teacher = self._polar.network(values)
            self._change(teacher=self._teacher)

    def _choose_weight(self, event: Any) -> None:
        if not self._is_quiet:
            # To choose the other axis's weight is to swap the two.
            names = [{event.old: event.new, event.new: event.old}.get(n, n) for n in self._plane]
            self._change(plane={name: self._plane.get(name, USUAL_RANGE) for name in names})

    def _move_range(self, _: Any) -> None:
        plane = {self.named[axis].value: self.named[f"{axis}_range"].value for axis in _AXES}
        # A handle that is dragged onto the other leaves no range, so the map stays as it was.
        if not self._is_quiet and all(low < high for low, high in plane.values()):
            self._plane = plane
            self._change(plane=plane)


def close_all(widget: Any) -> None:
    """Close a widget and every one that it holds. ipywidgets would keep them for ever."""
    for name in widget.keys:
        value = getattr(widget, name)
        for part in value if isinstance(value, tuple) else [value]:
            if isinstance(part, widgets.Widget):
                close_all(part)
    widget.close()


def _row(title: str, controls: list[Any]) -> Any:
    heading = widgets.Label(title, layout={"width": "108px", "flex": "none"})
    body = widgets.HBox(controls, layout={"flex_flow": "row wrap"})
    return widgets.HBox([heading, body], layout={"flex": "none"})
