"""What the explorer looks at, and the sweeps and the flow that show it."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxsing.basins.result import Basins
from jaxsing.basins.starts import grid
from jaxsing.basins.sweep import sweep
from jaxsing.dynamics.arguments import checked_rule, checked_settings
from jaxsing.dynamics.flow import flow
from jaxsing.dynamics.problem import LATEST_TIME
from jaxsing.dynamics.run import Run
from jaxsing.landscape.arguments import check_type, checked_task
from jaxsing.network.checks import bounded, check_range, scalar, whole_number
from jaxsing.network.form import PLAIN, Form
from jaxsing.network.mlp import MLP
from jaxsing.network.order import host_rows, own_copy, places, weight_names
from jaxsing.singular.coordinates import Coordinates, coordinates

Plane = dict[str, tuple[float, float]]

USUAL_RANGE = (-1.5, 1.5)
_COARSER = (8, 3)  # The first maps have this many times fewer starts along each axis,
_COARSEST = 8  # unless that is fewer than this.
_TIME_TO_SPARE = (2, 20, 200)  # When a very long plateau ends depends on the tolerance.
_OPTIONS = sorted(
    {*inspect.signature(flow).parameters} & {*inspect.signature(sweep).parameters} - {"teacher"}
)


class Visit(NamedTuple):
    """One start, followed to its end."""

    fate: Basins  # Of this start alone, judged as those of the map are.
    run: Run
    nearest: Coordinates | None  # At the singularity that the run comes nearest to, if it has any.


@dataclasses.dataclass(frozen=True, eq=False)
class Scene:
    """A teacher, a student, and the plane of starts through that student."""

    teacher: MLP
    student: MLP
    plane: Plane
    size: int
    options: dict[str, Any]

    @classmethod
    def of(cls, teacher: Any, student: Any, plane: Any, size: Any, options: dict) -> "Scene":
        """Check a user's arguments, and fill in the defaults."""
        if unknown := [name for name in options if name not in _OPTIONS]:
            raise TypeError(f"the explorer has no option {unknown[0]!r}: it takes {_OPTIONS}")
        check_type("teacher", teacher, single=True)
        check_type("student", student, single=True)
        check_range("student", host_rows(student))
        task, _ = checked_task(student, teacher, options.get("covariance"), None)
        checked_rule(rule := options.get("rule", "gradient"), task)
        checked_settings(
            rule, options.get("tol", 1e-6), *map(options.get, ("target_loss", "damping"))
        )
        scene = cls(teacher, student, {}, whole_number("size", size, at_least=2), options)
        if plane is None:
            plane = sorted(scene.weights, key=lambda name: not name.startswith("w"))[:2]
        return dataclasses.replace(scene, plane=_checked_plane(plane, scene.weights))

    def changed(self, **changes: Any) -> "Scene":
        """Another scene that the same controls and the same compiled code can show."""
        new = Scene.of(**vars(self) | changes)
        for name in ("teacher", "student"):
            before, after = getattr(self, name), getattr(new, name)
            if (before.inner.shape, Form.of(before)) != (after.inner.shape, Form.of(after)):
                raise ValueError(
                    f"{name} must keep its units, inputs, activation, biases and outputs; "
                    "make a new Explorer for another kind of network"
                )
        return new

    def picked(self, across: Any, up: Any) -> "Scene":
        """The same map, with the student at this point of it."""
        rows = host_rows(self.student)
        for name, value in zip(self.plane, (across, up), strict=True):
            rows.flat[self._place(name)] = scalar(name, value)
        return dataclasses.replace(self, student=own_copy(rows, Form.of(self.student)))

    @property
    def point(self) -> dict[str, float]:
        """Where the student lies in the plane."""
        return {name: host_rows(self.student).item(self._place(name)) for name in self.plane}

    @property
    def weights(self) -> list[str]:
        """Those that can be axes. BPWA solves for the output weights, whatever they start at."""
        is_solved_for = self.options.get("rule") == "bpwa"
        return [n for n in weight_names(self.student) if not (is_solved_for and n.startswith("w"))]

    @property
    def sizes(self) -> list[int]:
        """The starts along each axis of each map in turn."""
        coarse = (self.size // times for times in _COARSER)
        return [*(size for size in coarse if size >= _COARSEST), self.size]

    def maps(self, progress: Callable[[int], None]) -> Iterator[Basins]:
        """The map, coarse and then fine. A sweep's code does not depend on its number of starts."""
        for size in self.sizes:
            axes = {name: np.linspace(*ends, size) for name, ends in self.plane.items()}
            yield sweep(grid(self.student, **axes), self.teacher, progress=progress, **self.options)

    def visits(self, progress: Callable[[int], None]) -> Iterator[Visit]:
        """The student's run, until after its fate is known."""
        alone = grid(self.student, **{name: [value] for name, value in self.point.items()})
        fate = sweep(alone, self.teacher, progress=progress, **self.options)
        run = self._flow(fate)
        has_pair = Form.of(self.student) == PLAIN and self.student.units > 1
        yield Visit(fate, run, coordinates(run.in_span.students) if has_pair else None)

    def _flow(self, fate: Basins) -> Run:
        """The flow takes other steps than the sweep did, so it is given time to spare."""
        if self.options.get("t_end") is not None:
            return flow(self.student, self.teacher, **self.options)
        for spare in _TIME_TO_SPARE:
            options: Any = self.options | {"t_end": min(spare * fate.t.item(), LATEST_TIME)}
            run = flow(self.student, self.teacher, **options)
            if np.isinf(fate.hitting_time.item()) or np.isfinite(run.hitting_time):
                break
        return run

    def _place(self, name: str) -> int:
        return places(self.student)[weight_names(self.student).index(name)]


def _checked_plane(plane: Any, weights: list[str]) -> Plane:
    if isinstance(plane, tuple | list) and all(isinstance(name, str) for name in plane):
        plane = dict.fromkeys(plane, USUAL_RANGE)
    if not isinstance(plane, Mapping) or len(plane) != 2:
        raise ValueError(
            "plane must name two different weights, as ('w1', 'J2_1') or "
            f"{{'w1': (-1, 1), 'J2_1': (0, 2)}} do, got {plane!r:.80}"
        )
    checked = {}
    for name, given in plane.items():
        if name not in weights:
            raise ValueError(f"plane cannot vary {name!r}: choose from {', '.join(weights):.200}")
        ends = bounded(f"the range of {name}", given)
        if ends.shape != (2,) or ends[0] >= ends[1]:
            raise ValueError(f"the range of {name} must be (lowest, highest), got {given!r:.80}")
        checked[name] = (float(ends[0]), float(ends[1]))
    return checked
