"""The last step of a command that draws."""

import warnings
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from jaxsing.network.files import written_whole

matplotlib.use("agg")  # Pictures go to files, so no display is needed.

_PICTURE_DPI = 130


def finish(figure: Figure, picture: Path, *results: Path) -> None:
    """Save the picture, and say where it and the result are."""
    with warnings.catch_warnings(), written_whole(picture) as fresh:
        warnings.filterwarnings("ignore", "Glyph")  # A column's name may be in any script.
        figure.savefig(fresh, dpi=_PICTURE_DPI)
    print("Wrote", " and ".join(map(str, (picture, *results))))
