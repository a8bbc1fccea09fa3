"""The singular coordinates of users' networks."""

import dataclasses
import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxsing.landscape.arguments import check_network, check_networks
from jaxsing.landscape.surface import ErfSurface
from jaxsing.network.batches import over_batch
from jaxsing.network.checks import check_range, is_traced, real_array
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows, to_rows
from jaxsing.singular.chart import Chart, Components, bare, descend
from jaxsing.singular.expansion import error_moments, expanded_force, expanded_output
from jaxsing.singular.labelled import (
    DataFrame,
    Dataset,
    Figure,
    along,
    batch_dims,
    dataset,
    require_known,
    table,
)
from jaxsing.singular.labels import Singularity
from jaxsing.singular.pairs import choose_pair


class Coordinates(Components):
    """ξ = (v, w, u, z) for one pair of units, with the leading axes of a batch. See `coordinates`.

    Attributes:
        v, w: The inner and output weights of the one unit that the pair is at u = 0.
        u: The gap between the two units.
        z: How they share w. At z = 1 the first has none of it, and at z = −1 the second.
        others: A row (Jᵢ, wᵢ) for each unit outside the pair.
        pair: The two units, counted from 1.
        singularity: `OPPOSITE` or `OVERLAP`.
    """

    pair: tuple[int, int] = eqx.field(static=True)
    singularity: Singularity = eqx.field(static=True)

    @property
    def h(self) -> Float[Array, "*batch"]:
        """‖u‖²/2."""
        return _h(self.u)

    @property
    def exists(self) -> Bool[Array, "*batch"]:
        """False where w = 0, or a weight of the pair is NaN. There v and z are NaN."""
        return _exists(bare(self))

    @property
    def student(self) -> MLP:
        """The network with these coordinates: eqs. (29)–(32)."""
        return from_rows(_weights(*charted(self)))

    @property
    def T(self) -> Float[Array, "*batch p p"]:
        """The Jacobian ∂ξ/∂θ of eq. (36). Rows follow `vector`, and columns `flatten`."""
        size = (self.others.shape[-2] + 2) * self.others.shape[-1]
        require_memory("T", 2 * 8 * math.prod(self.batch_shape) * size**2)
        return _jacobian(*charted(self))

    def replace(
        self, *, v: Any = None, w: Any = None, u: Any = None, z: Any = None
    ) -> "Coordinates":
        """Change some coordinates. Leading axes of the new values broadcast into a batch."""
        given = {"v": v, "w": w, "u": u, "z": z}
        new = {name: value for name, value in given.items() if value is not None}
        for name, value in new.items():
            check_range(name, value)
            new[name] = real_array(name, value)
            if name in "vu" and new[name].shape[-1:] != self.u.shape[-1:]:
                raise ValueError(
                    f"{name} must have shape (..., {self.u.shape[-1]}), got {new[name].shape}"
                )
        if w is not None and not is_traced(w) and not np.all(w):
            raise ValueError("w must not be 0, where the coordinates do not exist")
        xi = _broadcast(dataclasses.replace(bare(self), **new))
        return located(xi, self.pair, self.singularity)

    def force(self, teacher: MLP) -> Components:
        """The exact l = −∂L/∂ξ: the paper's l_v, l_w, l_u and l_z."""
        return _force(*charted(self), self._checked(teacher))

    def velocity(self, teacher: MLP) -> Components:
        """The exact dξ/dt = T Tᵀ l at η = 1: eqs. (35) and (37)–(40)."""
        return _velocity(*charted(self), self._checked(teacher))

    def expanded_force(self, teacher: MLP) -> Components:
        """`force` by eqs. (41)–(44), with errors O(u²) in l_v and l_u and O(u³) in l_w and l_z."""
        return _expanded_force(*charted(self), self._checked(teacher))

    def expanded_output(self, x: Any) -> Float[Array, "..."]:
        """The output by eq. (34): w φ(v·x) + w (1 − z²) (u·x)² φ″(v·x)/8, and the other units."""
        x = real_array("x", x)
        if x.shape[-1:] != self.u.shape[-1:]:
            raise ValueError(f"x must have shape (..., {self.u.shape[-1]}), got {x.shape}")
        return _expanded_output(bare(self), x)

    def plot(self) -> Figure:
        """Draw the point, or each of a batch, in the plane of z and h."""
        from jaxsing.plot.line import coordinates_figure

        return coordinates_figure(self)

    def to_xarray(self) -> Dataset:
        """`v`, `w`, `u`, `z`, `h` and `others`, after the axes of any batch."""
        require_known(self)
        batch = batch_dims("network", self.batch_shape)
        variables = along(*batch, w=self.w, z=self.z, h=self.h)
        variables |= along(*batch, "input", v=self.v, u=self.u)
        variables |= along(*batch, "other_unit", "weight", others=self.others)
        return dataset(variables, pair=list(self.pair), singularity=self.singularity.name)

    def to_pandas(self) -> DataFrame:
        """A row for each network, with v, w, u, z and h."""
        return table(self.to_xarray(), batch_dims("network", self.batch_shape), list("vwuzh"))

    def _checked(self, teacher: MLP) -> MLP:
        check_networks(self.student, teacher)
        return teacher

    def __repr__(self) -> str:
        return f"Coordinates(units {self.pair}, {self.singularity.name}: {self._values()})"


def coordinates(student: MLP, pair: Any = None, singularity: Any = None) -> Coordinates:
    """Describe two units i and j by the one unit that they nearly are, and how they differ.

    With s = −1 at the opposite singularity, as in eqs. (25)–(28), and s = 1 at the overlap:

        v = (wᵢ Jᵢ + wⱼ Jⱼ)/w      w = wⱼ + s wᵢ      u = Jⱼ − s Jᵢ      z = (wⱼ − s wᵢ)/w

    They do not exist where w = 0. For one known network that is an error. In a batch, or under
    `jit`, `vmap` or `grad`, v and z are NaN there and `exists` is false.

    Args:
        student: A network of any width, or a batch such as `run.students`.
        pair: (i, j), counted from 1. The default is the pair that comes closest, in any network
            of the batch, relative to its length.
        singularity: `"opposite"`, `"overlap"` or that `Singularity`. The default is the closer.

    >>> import jaxsing as js
    >>> js.coordinates(js.MLP([[0.5, 0.1], [-0.4, -0.1]], [-0.2, 0.6]))
    Coordinates(units (1, 2), OPPOSITE: v = (-0.425, -0.1), w = 0.8, u = (0.1, 0), z = 0.5)
    """
    check_network("student", student, single=False)
    one_known = not (student.batch_shape or is_traced(student))
    if one_known:
        check_range("student.inner", student.inner)
        check_range("student.outer", student.outer)
    place = choose_pair(student, pair, singularity)
    xi = located(_forward(student, Chart.of(*place, student.units)), *place)
    if one_known and not is_traced(xi) and not xi.exists:
        i, j = xi.pair
        sign = "−" if xi.singularity == Singularity.OPPOSITE else "+"
        raise ValueError(
            f"the coordinates of units {i} and {j} at the {xi.singularity.name.lower()} "
            f"singularity do not exist here: v and z divide by w = w{j} {sign} w{i}, which is 0"
        )
    return xi


def located(xi: Components, pair: tuple[int, int], singularity: Singularity) -> Coordinates:
    """These values, as the coordinates of this pair."""
    return Coordinates(xi.v, xi.w, xi.u, xi.z, xi.others, pair, singularity)


def charted(xi: Coordinates) -> tuple[Components, Chart]:
    """The values and their chart, as compiled code takes them."""
    return bare(xi), Chart.of(xi.pair, xi.singularity, xi.others.shape[-2] + 2)


@jax.jit
def _broadcast(xi: Components) -> Components:
    parts = [(xi.v, 1), (xi.w, 0), (xi.u, 1), (xi.z, 0), (xi.others, 2)]
    batches = [part.shape[: part.ndim - own] for part, own in parts]
    try:
        batch = np.broadcast_shapes(*batches)
    except ValueError:
        raise ValueError(
            f"the leading axes of v, w, u and z must broadcast, got {batches[:4]}"
        ) from None
    v, w, u, z, others = (
        jnp.broadcast_to(part, batch + part.shape[part.ndim - own :]) for part, own in parts
    )
    return Components(v, w, u, z, others)


@over_batch
def _force(xi: Components, chart: Chart, teacher: MLP) -> Components:
    return chart.pull_back(xi, -ErfSurface(to_rows(teacher)).gradient(chart.inverse(xi)))


@over_batch
def _expanded_force(xi: Components, chart: Chart, teacher: MLP) -> Components:
    error = error_moments(xi.v, chart.inverse(xi), to_rows(teacher))
    return expanded_force(xi, error, _force(xi, chart, teacher).others)


_forward = over_batch(lambda student, chart: chart.forward(to_rows(student)))
_h = jax.jit(lambda u: (u**2).sum(-1) / 2)
_exists = over_batch(lambda xi: jnp.isfinite(xi.z) & jnp.isfinite(xi.v).all())
_weights = over_batch(lambda xi, chart: chart.inverse(xi))
_jacobian = over_batch(lambda xi, chart: chart.jacobian(xi))
_velocity = over_batch(lambda xi, chart, teacher: descend(xi, _force(xi, chart, teacher)))
_expanded_output = over_batch(expanded_output)
