"""The names of what can become of a run. The codes are stored in files, so they are fixed."""

from enum import IntEnum


class Outcome(IntEnum):
    """What the evidence says of a run's last state. docs/outcomes.md gives each criterion."""

    PENDING = 0
    """Not computed. Zero is what a store returns for lost data, so it is never a result."""
    SOLVED = 1
    """The student computes the teacher's function: the loss is zero to rounding."""
    MINIMUM = 2
    """A local minimum with loss left over."""
    CHANNEL = 3
    """Output weights diverge toward a minimum at infinity."""
    PLATEAU = 4
    """Almost at rest, but none of the above: at or near a saddle, or creeping along a valley."""
    MOVING = 5
    """Still descending at `t_end`."""
    UNDECIDED = 6
    """The step limit came first."""
    FAILED = 7
    """The integration failed for this start."""


class Singularity(IntEnum):
    """The singular region that a state lies close to."""

    NONE = 0
    """None is close."""
    OPPOSITE = 1
    """Jᵢ ≈ −Jⱼ."""
    OVERLAP = 2
    """Jᵢ ≈ Jⱼ."""
    ELIMINATION = 3
    """wᵢ‖Jᵢ‖ ≈ 0."""
