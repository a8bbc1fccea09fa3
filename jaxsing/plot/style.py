"""The colours. Each thing has one in every plot, and colour-blind readers can tell them apart."""

from matplotlib.axes import Axes

from jaxsing.singular.labels import Outcome, Singularity

PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's colours, from *Color universal design*."""
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK = PALETTE
GUIDE = "#808080"  # Of targets, diagonals and teachers.

# The attractors of one outcome take its shades in turn. Solutions are cool, limits with loss left
# over are warm, and starts with no limit are grey.
_SHADES = {
    Outcome.PENDING: "#FFFFFF",
    Outcome.SOLVED: "#0072B2 #A2DDFF #087733 #66B290 #332288 #B8E0B0 #8088DD #002A44",
    Outcome.MINIMUM: "#991188 #EEAADD #80083C #CC77AA #5C1A66 #D9A0F0 #BB1166 #7F5F7F",
    Outcome.CHANNEL: "#E69F00 #BB2233 #F0E442 #D55E00 #7F3B08 #EEB280 #999933 #EE7777",
    Outcome.PLATEAU: "#555555",
    Outcome.MOVING: "#BBBBBB",
    Outcome.UNDECIDED: "#888888",
    Outcome.FAILED: "#000000",
}
ATTRACTOR_COLOURS = {outcome: tuple(shades.split()) for outcome, shades in _SHADES.items()}
OUTCOME_COLOURS = {outcome: shades[0] for outcome, shades in ATTRACTOR_COLOURS.items()}
"""The colour of each `Outcome`."""
SINGULARITY_COLOURS = {
    Singularity.NONE: "#C8C8C8",
    Singularity.OPPOSITE: GREEN,
    Singularity.OVERLAP: ORANGE,
    Singularity.ELIMINATION: PURPLE,
}
"""The colour of each `Singularity`."""
METHOD_COLOURS = {
    "gradient": BLACK,
    "backprop": BLACK,
    "sgd": VERMILION,
    "natural": GREEN,
    "bpwa": PURPLE,
    "lm": BLUE,
    "elm": ORANGE,
    "auto": SKY,
}
"""The colours of the rules of `flow`, of the methods of `fit`, and of `sgd`."""
LAW_COLOURS = {"corrected": BLUE, "paper": ORANGE}
DATA_COLOURS = {"train": BLUE, "test": VERMILION}
"""The colours of training data and of test data."""
CHECK_COLOURS = {True: BLUE, False: VERMILION}  # Whether it passed.

# Colour maps whose lightness alone carries the size of a value.
RISING, SIGNED = "viridis", "RdBu_r"
NEVER = "#DCDCDC"  # Where a map of times has none.


def unit_colour(unit: int) -> str:
    """The colour of a student's unit, counted from 1. They repeat after seven."""
    return PALETTE[(unit - 1) % len(PALETTE)]


def next_colour(ax: Axes, own: str = BLUE) -> str:
    """A line's `own` colour or, if `ax` has it already, the first of the palette that is free."""
    used = [line.get_color() for line in ax.lines if isinstance(line.get_color(), str)]
    return min((own, *PALETTE), key=used.count)
