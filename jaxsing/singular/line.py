"""The line of critical points that splitting one unit of a narrower student makes."""

import dataclasses
import math
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jaxsing.landscape.exact import hessian
from jaxsing.network.checks import check_range, is_traced, real_numbers, scalar
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.singular.chart import Components
from jaxsing.singular.coordinates import Coordinates
from jaxsing.singular.expansion import moments
from jaxsing.singular.labelled import DataFrame, Dataset, Figure, along, dataset, table
from jaxsing.singular.labels import Singularity
from jaxsing.singular.laws import checked_law
from jaxsing.singular.splitting import split_coordinates
from jaxsing.singular.text import show

_moments = jax.jit(moments)


class Stability(NamedTuple):
    """What each part of a line does: `"attracts"`, `"repels"`, `"saddle"` or `"marginal"`."""

    inside: str  # |z| < 1
    outside: str  # |z| > 1


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class SingularLine:
    """The students with v = v*, w = w*, u = 0 and any z: eq. (47). See `singular_line`.

    Beside it the loss is `loss` − (1 − z²) uᵀHu/2. Where a method takes `u`, one number stands
    for that multiple of `directions[0]`, and leading axes of `z` and `u` broadcast.

    Attributes:
        v, w: v* and w*, the weights of the unit that is split.
        loss: The loss all along the line.
        H: Eq. (52).
        eigenvalues: Those of H, largest in size first. One that rounding could explain is 0.
        directions: The unit eigenvector of each, as a row.
        stability: What the parts `inside` and `outside` |z| = 1 do to students close by.
        narrow: The student with one unit fewer, at its critical point.
        teacher: The network that it learned.
        pair: The two units that the split makes, counted from 1.
        singularity: `OPPOSITE` or `OVERLAP`.
    """

    v: Float[np.ndarray, " n"]
    w: float
    loss: float
    H: Float[np.ndarray, "n n"]
    eigenvalues: Float[np.ndarray, " n"]
    directions: Float[np.ndarray, "n n"]
    stability: Stability
    narrow: MLP
    teacher: MLP
    pair: tuple[int, int]
    singularity: Singularity

    def coordinates(self, z: Any, u: Any = 0.0) -> Coordinates:
        """The point ξ = (v*, w*, u, z)."""
        check_range("z", z)
        if not is_traced(u):
            check_range("u", u)
            u = real_numbers("u", u)
        if np.ndim(u) == 0:
            u = u * self.directions[0]
        return split_coordinates(self.narrow, self.pair[0], self.singularity).replace(z=z, u=u)

    def student(self, z: Any, u: Any = 0.0) -> MLP:
        """The network at that point."""
        return self.coordinates(z, u).student

    def spectrum(self, z: Any) -> Float[np.ndarray, "*z p"]:
        """The eigenvalues of the exact Hessian in θ, in ascending order. The line's own is 0."""
        students = self.student(z)
        size = students.units * (students.inputs + 1)
        require_memory("the spectrum", 4 * 8 * math.prod(students.batch_shape) * size**2)
        return np.linalg.eigvalsh(hessian(students, self.teacher))

    def force(self, z: Any, u: Any, law: str = "corrected") -> Components:
        """The leading terms of l = −∂L/∂ξ: eqs. (48)–(51).

        With `law="paper"`, l_w is eq. (49) as printed. Corrected, it is

            l_w = (1 − z²) (uᵀHu / (2w*) − w* ⟨φ uᵀφ″u⟩ / 8).
        """
        checked_law(law)
        xi = jax.device_get(self.coordinates(z, u))
        own = np.asarray(_moments(self.v, np.append(self.v, 1.0)[None]).curvature)
        for_w = self.H / (2 * self.w) - self.w / 8 * own
        if law == "paper":
            for_w = self.H / (2 * self.w**2)
        return Components(
            v=0 * xi.v,
            w=(1 - xi.z**2) * np.vecdot(xi.u @ for_w, xi.u),
            u=np.expand_dims(1 - xi.z**2, -1) * (xi.u @ self.H),
            z=-xi.z * np.vecdot(xi.u @ self.H, xi.u),
            others=0 * xi.others,
        )

    def curve(
        self, z: Any, law: str = "corrected", *, through: tuple[float, float] = (1.0, 0.0)
    ) -> Float[np.ndarray, "*z"]:
        """h(z) on the law's path through the point (z, h). It is infinite at z = 0.

            corrected:  h = (w*²/2) (z²/2 − log|z|) + C
            paper:      h = (2w*²/3) log((z² + 3)²/|z|) + C, which is eq. (55)

        A path ends where h reaches 0, so no student is at a negative value.
        """
        curve = checked_law(law).curve
        check_range("z", z)
        if np.shape(through) != (2,):
            raise ValueError(f"through must be one point (z, h), got {through!r:.80}")
        z0, h0 = float(scalar("through", through[0])), float(scalar("through", through[1]))
        if z0 == 0:
            raise ValueError("the path through z = 0 stays there, so it is no curve h(z)")
        with np.errstate(divide="ignore"):
            return h0 + self.w**2 * (curve(real_numbers("z", z)) - curve(z0))

    def plot(self) -> Figure:
        """Draw the paths beside the line, and the Hessian's eigenvalues along it."""
        from jaxsing.plot.line import line_figure

        return line_figure(self)

    def to_xarray(self) -> Dataset:
        """`v`, `w`, `loss` and `H`, and each `eigenvalue` and `direction` along `mode`."""
        variables = along(w=self.w, loss=self.loss) | along("input", v=self.v)
        variables |= along("input", "other_input", H=self.H)
        variables |= along("mode", eigenvalue=self.eigenvalues)
        variables |= along("mode", "input", direction=self.directions)
        place = {"pair": list(self.pair), "singularity": self.singularity.name}
        return dataset(variables, **place, **self.stability._asdict())

    def to_pandas(self) -> DataFrame:
        """A row for each eigenvalue of H, with its direction."""
        return table(self.to_xarray(), ["mode"], ["eigenvalue", "direction"])

    def __repr__(self) -> str:
        return (
            f"SingularLine(units {self.pair}, {self.singularity.name}: v* = {show(self.v)}, "
            f"w* = {show(self.w)}, loss {show(self.loss)}; H has {show(self.eigenvalues)}; "
            f"|z| < 1 {self.stability.inside}, |z| > 1 {self.stability.outside})"
        )
