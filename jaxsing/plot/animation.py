"""A run as a film: its units moving against the teacher's, beside the loss."""

import base64
import io
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np
from matplotlib.animation import FFMpegWriter, FuncAnimation, HTMLWriter
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from jaxsing.dynamics.plateau.trace import followed
from jaxsing.dynamics.run import Run
from jaxsing.dynamics.stochastic.training import Training
from jaxsing.network.checks import scalar, whole_number
from jaxsing.network.files import check_replaceable, written_whole
from jaxsing.network.memory import require_memory
from jaxsing.network.order import from_rows, host_rows
from jaxsing.plot.curves import learning_curve, require_one
from jaxsing.plot.units import UnitView

_INCHES, _DPI = (10.0, 3.8), 90
_VIDEOS = (".mp4", ".mov", ".mkv", ".avi")
_SUFFIXES = (".gif", ".html", *_VIDEOS)


def animate(
    run: Run | Training, path: Any = None, *, overwrite: bool = False, **options: Any
) -> "Animation | None":
    """See `Run.animate`."""
    film = Animation(run, **options)
    if path is None:
        return film
    film.save(path, overwrite=overwrite)
    return None


class Animation:
    """The film of one run. It plays as the last line of a notebook's cell.

    Args:
        run: One run of `flow` or `sgd`.
        frames: How many. Each is the record nearest to one of so many times, even in log t.
        fps: Frames a second.

    Attributes:
        t: The time of each frame.
        figure: What is filmed. Changes to it, such as a title, show in the film.
    """

    def __init__(self, run: Run | Training, *, frames: int = 80, fps: float = 16) -> None:
        require_one(run)
        frames = whole_number("frames", frames, at_least=2)
        self._fps = float(scalar("fps", fps, at_least=0.01, at_most=50))
        require_memory(f"{frames:,} frames", int(3 * frames * np.prod(_INCHES) * _DPI**2))
        made = run.in_span if isinstance(run, Run) else run
        t, students = np.asarray(run.t), jax.device_get(made.students)
        reached = np.isfinite(host_rows(students)).all((1, 2))
        if not (reached & (t > 0)).any():
            raise ValueError("this run has no record after t = 0, so there is nothing to animate")
        t, students = t[reached], students[reached]
        later = np.flatnonzero(t > 0)
        log_t = np.log(t[later])
        places = np.interp(np.linspace(log_t[0], log_t[-1], frames), log_t, later)
        self.t = t[places.round().astype(int)]
        if isinstance(made, Run):  # The units' trails would cut the corners of a sudden escape.
            trace = followed(made)
            t, students = trace.t, from_rows(trace.weights, made.task.form)
        self._records = t.searchsorted(self.t).clip(max=len(t) - 1)

        self.figure = Figure(figsize=_INCHES, dpi=_DPI, layout="constrained")
        plane, bars, curve = self.figure.subplots(1, 3, width_ratios=[3, 1.5, 4])
        self._units = UnitView(plane, bars, students, made.teacher, own_inputs=made is run)
        (line,) = learning_curve(run, curve).lines
        self._curve = np.asarray(line.get_xydata())
        (self._dot,) = curve.plot([], [], "o", color=line.get_color(), ms=7, clip_on=False)
        self._dot.set_in_layout(False)
        self._clock = curve.set_title("t = 0", loc="left")

    def draw_frame(self, frame: int) -> list[Artist]:
        """Set `figure` to a frame, counted from 0. Returns what moved."""
        self._dot.set_data(*self._curve[self._curve[:, 0] == self.t[frame]].T)
        self._clock.set_text(f"t = {self.t[frame]:.4g}")
        return [*self._units.show(self._records[frame]), self._dot, self._clock]

    def save(self, path: str | os.PathLike, *, overwrite: bool = False) -> None:
        """Write a `.gif`, an `.html` player or, with ffmpeg, a video such as an `.mp4`."""
        path = Path(path).expanduser()
        suffix = path.suffix.lower()
        if suffix not in _SUFFIXES:
            raise ValueError(f"path must end in one of {', '.join(_SUFFIXES)}, got {path.name!r}")
        if suffix in _VIDEOS and not FFMpegWriter.isAvailable():
            raise ValueError(f"{suffix} needs the program ffmpeg; install it, or save a .gif")
        check_replaceable(path, overwrite, _require_file, "animation")
        with written_whole(path) as fresh:
            if suffix == ".gif":
                fresh.write_bytes(self._gif())
            else:
                video = suffix in _VIDEOS
                kind: Any = FFMpegWriter if video else HTMLWriter
                # Past its limit, the HTML writer drops frames with no error.
                whole = {} if video else {"embed_frames": True, "embed_limit": np.inf}
                writer = kind(self._fps, **whole)
                FuncAnimation(self.figure, self.draw_frame, len(self.t)).save(
                    fresh, writer, dpi=_DPI
                )
            check_replaceable(path, overwrite, _require_file, "animation")

    def _gif(self) -> bytes:
        """matplotlib's writer would draw the axes and choose the colours anew for every frame."""
        canvas, moving = FigureCanvasAgg(self.figure), self.draw_frame(-1)
        for artist in moving:
            artist.set_animated(True)
        canvas.draw()
        background = canvas.copy_from_bbox(self.figure.bbox)
        for artist in moving:
            artist.set_animated(False)

        def picture(frame: int) -> Image.Image:
            canvas.restore_region(background)
            for artist in self.draw_frame(frame):
                self.figure.draw_artist(artist)
            return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

        colours, count, file = picture(-1).quantize(), len(self.t), io.BytesIO()
        first, *rest = (
            picture(frame).quantize(palette=colours, dither=Image.Dither.NONE)
            for frame in range(count)
        )
        timing = {"duration": 1000 / self._fps, "loop": 0}
        first.save(file, "GIF", save_all=True, append_images=rest, optimize=False, **timing)
        return file.getvalue()

    def _repr_html_(self) -> str:
        source = f"data:image/gif;base64,{base64.b64encode(self._gif()).decode()}"
        return f'<img alt="{self!r}" src="{source}">'

    def __repr__(self) -> str:
        return f"Animation({len(self.t):,} frames, from t = {self.t[0]:.4g} to {self.t[-1]:.4g})"


def _require_file(path: Path) -> None:
    if not path.is_file():
        raise ValueError(f"{path} is no file")
