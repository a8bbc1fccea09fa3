"""A map of basins that follows its teacher, in a notebook."""

import threading
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

from jaxsing.basins.result import Basins
from jaxsing.dynamics.run import Run
from jaxsing.explore.jobs import Job, Worker
from jaxsing.explore.picture import Picture, verdict
from jaxsing.explore.scene import Plane, Scene, Visit
from jaxsing.network.extras import from_extra
from jaxsing.network.mlp import MLP

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class _State(NamedTuple):
    """Replaced whole at each change, so that a result is only ever seen beside its own scene."""

    scene: Scene
    map: Job[Basins]
    visit: Job[Visit]


class Explorer:
    """Sliders for the teacher, its map of basins, and the run from any start that you click on.

    Make it the last line of a notebook's cell. It returns at once, and works in the background.
    It needs the extra `explore`.

    Args:
        student: The start that the plane passes through.
        teacher: Where the sliders begin.
        plane: Two weights as in `grid`, such as `("w1", "J2_1")`, or a dict that gives each its
            `(lowest, highest)`. The default is w1 and w2, from −1.5 to 1.5.
        size: The starts along each axis of the finest map.
        options: Any that `sweep` and `flow` share, such as `t_end`, `rule` and `rate`.

    Attributes:
        widget: The whole of it, to put among other ipywidgets.
        controls: The sliders and menus by name, such as `"angle1"`, `"norm2"` and `"w2"`.

    >>> import jaxsing as js
    >>> with js.Explorer(js.guo.table_1_start(), js.guo.teacher(), size=16) as explorer:
    ...     explorer.controls["norm2"].value = 1.0
    ...     explorer.pick(0.5, -0.5)
    ...     print(explorer.basins.shape, explorer.student.outer, explorer.run.loss[-1] < 1e-12)
    (16, 16) [ 0.5 -0.5] True
    """

    def __init__(
        self,
        student: MLP,
        teacher: MLP,
        *,
        plane: Any = None,
        size: int = 256,
        **options: Any,
    ) -> None:
        with from_extra("explore", "the explorer"):
            from jaxsing.explore.canvas import LazyCanvas
            from jaxsing.explore.controls import Controls

        scene = Scene.of(teacher, student, plane, size, options)
        self._lock, self._is_closed, self._has_compiled = threading.RLock(), False, False
        self._picture, self._painted = Picture(), cast(tuple, ())
        self._picture.say("The first map is on its way.")
        self._canvas = LazyCanvas(self._picture.figure, self._paint)
        self._canvas.mpl_connect("button_press_event", self._click)
        self._controls = Controls(scene, self._change, self._canvas.refresh)
        self.controls, self.widget = self._controls.named, self._controls.around(self._canvas)
        # A click does not have to wait for the fine map.
        self._map_worker, self._visit_worker = Worker(self._report), Worker(self._report)
        self._begin(scene)

    @property
    def teacher(self) -> MLP:
        """The teacher that the sliders show. Set it to move them."""
        return self._state.scene.teacher

    @teacher.setter
    def teacher(self, teacher: MLP) -> None:
        self._change(teacher=teacher)

    @property
    def student(self) -> MLP:
        """The start that was picked last. Set it to put the plane through another."""
        return self._state.scene.student

    @student.setter
    def student(self, student: MLP) -> None:
        self._change(student=student)

    @property
    def plane(self) -> Plane:
        """The two weights of the map and their ranges. It can be set."""
        return dict(self._state.scene.plane)

    @plane.setter
    def plane(self, plane: Any) -> None:
        self._change(plane=plane)

    @property
    def basins(self) -> Basins:
        """The finest map, as `sweep` gives it. This waits for it."""
        return self._result_of("map")

    @property
    def run(self) -> Run:
        """The run of `student`, as `flow` gives it. This waits for it."""
        return self._result_of("visit").run

    @property
    def figure(self) -> "Figure":
        """The matplotlib figure. This waits until it is complete."""
        self.wait()
        return self._canvas.painted()

    def pick(self, across: float, up: float) -> None:
        """Follow the start at this point of the map, as a click does."""
        with self._lock:
            scene, map_job, _ = self._state
            self._begin(scene.picked(across, up), None if map_job.error else map_job)

    def wait(self) -> Self:
        """Wait for the finest map and the run, and raise any error that either met."""
        self._result_of("map")
        self._result_of("visit")
        return self

    def close(self) -> None:
        """Stop the work, and take the widget off the page. Finished results can still be read."""
        from jaxsing.explore.controls import close_all

        with self._lock:
            self._is_closed = True
        for worker in (self._map_worker, self._visit_worker):
            worker.cancel()
        for worker in (self._map_worker, self._visit_worker):
            worker.join()
        close_all(self.widget)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Explorer({'closed' if self._is_closed else self._status()})"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """The widget, and a still picture for whoever reads the notebook without a kernel."""
        if self._is_closed:
            return {}
        self._canvas.painted()
        still = self._canvas._repr_mimebundle_(**options)["image/png"]
        return self.widget._repr_mimebundle_() | {"text/plain": repr(self), "image/png": still}

    def _change(self, **changes: Any) -> None:
        with self._lock:
            self._begin(self._state.scene.changed(**changes))

    def _begin(self, scene: Scene, same_map: Job[Basins] | None = None) -> None:
        with self._lock:
            if self._is_closed:
                raise ValueError("this explorer is closed")
            self._state = state = _State(scene, same_map or Job(scene.maps), Job(scene.visits))
            self._visit_worker.take(state.visit)
            if same_map is None:
                self._map_worker.take(state.map)
            self._controls.show(scene)
            self._controls.say(self._status())

    def _result_of(self, name: str) -> Any:
        job: Any = None
        while job is not (job := getattr(self._state, name)):  # A slider may move meanwhile.
            job.ended.wait()
        if job.error is not None:
            raise job.error
        return job.result

    def _click(self, event: Any) -> None:
        # Just after a change of axes, the page still shows the old ones.
        if (point := self._picture.point_at(event)) and list(point) == list(self.plane):
            self.pick(*point.values())

    def _report(self) -> None:
        """A worker has news."""
        with self._lock:
            if self._is_closed:
                return
            scene, map_job, visit_job = self._state
            self._has_compiled |= visit_job.result is not None
            error = map_job.error or visit_job.error
            self._controls.say(self._status(), is_error=error is not None)
            # The coarsest map waits for the run, whose panels would otherwise blink.
            is_early = map_job.result is None or map_job.result.shape[0] == scene.sizes[0]
            if visit_job.ended.is_set() or map_job.ended.is_set() or not is_early:
                self._canvas.refresh()

    def _status(self) -> str:
        scene, map_job, visit_job = self._state
        if error := map_job.error or visit_job.error:
            return _in_words(error)
        if not self._has_compiled:
            return "Compiling. This is done once for each shape of network, and takes a while."
        start = ", ".join(f"{name} = {value:g}" for name, value in scene.point.items())
        run = "Running…" if visit_job.result is None else f"{verdict(visit_job.result)}."
        side = 0 if map_job.result is None else map_job.result.shape[0]
        more = "." if side == scene.size else ", refining…"
        return f"Start {start}. {run} " + (f"Map of {side} × {side}{more}" if side else "Mapping…")

    def _paint(self) -> None:
        """Draw what has come for the present scene. Until something has, the old picture stays."""
        scene, map_job, visit_job = self._state
        basins, visit, colour = map_job.result, visit_job.result, self.controls["colour"].value
        due = (scene, basins, colour, visit)
        if map_job.error is not None:
            self._picture.say("There is no map.")
        elif basins is not None and list(map(id, due)) != list(map(id, self._painted)):
            self._painted = due
            try:
                self._picture.show(scene, basins, colour, visit)
            except Exception as error:  # The page would hide it in its log.
                self._controls.say(_in_words(error), is_error=True)
                raise


def _in_words(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
