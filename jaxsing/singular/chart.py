"""The map between a student's weights θ and ξ = (v, w, u, z), for one student in rows.

Everything is written once, with s = −1 at the opposite singularity and s = 1 at the overlap.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxsing.landscape.base import Weights
from jaxsing.network.checks import is_traced
from jaxsing.singular.labels import Singularity
from jaxsing.singular.pairs import SIGNS
from jaxsing.singular.text import show

# A w below this share of |wᵢ| + |wⱼ| is rounding error, and so would be all of v and z.
_CANCELLED = 4 * np.finfo(np.float64).eps


class Components(eqx.Module):
    """One value for each coordinate: a point, a gradient or a velocity.

    `others` has a row (Jᵢ, wᵢ) for each unit outside the pair, in their order.
    """

    v: Float[Array, "*batch n"]
    w: Float[Array, "*batch"]
    u: Float[Array, "*batch n"]
    z: Float[Array, "*batch"]
    others: Float[Array, "*batch k-2 n+1"]

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The leading axes, which are `()` for one network."""
        return self.w.shape

    @property
    def vector(self) -> Float[Array, "*batch p"]:
        """All in one vector: v, w, u, z, and then the other units."""
        return _vector(bare(self))

    def __repr__(self) -> str:
        return f"Components({self._values()})"

    def _values(self) -> str:
        if self.batch_shape or is_traced(self):
            return f"batch {self.batch_shape}"
        return ", ".join(f"{name} = {show(getattr(self, name))}" for name in "vwuz")


def bare(xi: Components) -> Components:
    """The values alone, so that compiled code is not fixed to their pair."""
    return Components(xi.v, xi.w, xi.u, xi.z, xi.others)


@eqx.filter_jit
def _vector(xi: Components) -> Array:
    others = xi.others.reshape(*xi.batch_shape, xi.others.shape[-2] * xi.others.shape[-1])
    return jnp.concatenate([xi.v, xi.w[..., None], xi.u, xi.z[..., None], others], axis=-1)


class Chart(NamedTuple):
    """The coordinates of one pair of units at one singularity. All pairs share compiled code."""

    order: Int[Array, " k"]  # The units, counted from 0: the pair (i, j), and then the rest.
    sign: Float[Array, ""]  # s

    @classmethod
    def of(cls, pair: tuple[int, int], singularity: Singularity, units: int) -> "Chart":
        """The chart of this pair, counted from 1."""
        rest = [unit for unit in range(1, units + 1) if unit not in pair]
        arrays: Any = np.array([*pair, *rest]) - 1, np.array(SIGNS[singularity])
        return cls(*arrays)

    def forward(self, weights: Weights) -> Components:
        """Eqs. (25)–(28). Where w = 0, v and z are NaN."""
        first, second, others = self._apart(weights)
        w = first[-1] + second[-1]
        exists = jnp.abs(w) > _CANCELLED * (jnp.abs(first[-1]) + jnp.abs(second[-1]))
        # Dividing by zero would spoil the derivatives of a whole batch.
        divisor = jnp.where(exists, w, 1.0)
        u = second[:-1] - first[:-1]
        v = second[:-1] - first[-1] / divisor * u
        z = (second[-1] - first[-1]) / divisor
        return Components(
            jnp.where(exists, v, jnp.nan), w, u, jnp.where(exists, z, jnp.nan), others
        )

    def inverse(self, xi: Components) -> Weights:
        """Eqs. (29)–(32)."""
        first = jnp.append(xi.v - (1 + xi.z) / 2 * xi.u, (1 - xi.z) / 2 * xi.w)
        second = jnp.append(xi.v + (1 - xi.z) / 2 * xi.u, (1 + xi.z) / 2 * xi.w)
        return self._together(first, second, xi.others)

    def jacobian(self, xi: Components) -> Float[Array, "p p"]:
        """T = ∂ξ/∂θ, eq. (36)."""
        n, k = len(xi.u), len(xi.others) + 2
        eye, row, column = jnp.eye(n), jnp.zeros((1, n)), jnp.zeros((n, 1))
        one, u = jnp.ones((1, 1)), xi.u[:, None]
        plus, minus = (1 + xi.z) / xi.w, (1 - xi.z) / xi.w
        # The columns are s Jᵢ, s wᵢ, Jⱼ and wⱼ.
        block = jnp.block(
            [
                [(1 - xi.z) / 2 * eye, -plus / 2 * u, (1 + xi.z) / 2 * eye, minus / 2 * u],
                [row, one, row, one],
                [-eye, column, eye, column],
                [row, -plus * one, row, minus * one],
            ]
        )
        whole = jnp.eye(k * (n + 1)).at[: len(block), : len(block)].set(block)
        by_unit = whole.T.reshape(k, n + 1, -1)
        return self._together(by_unit[0], by_unit[1], by_unit[2:]).reshape(whole.shape).T

    def pull_back(self, xi: Components, gradient: Weights) -> Components:
        """Turn a gradient in θ into one in ξ, by the chain rule through eqs. (29)–(32)."""
        first, second, others = self._apart(gradient)
        by_v = first[:-1] + second[:-1]
        return Components(
            v=by_v,
            w=(1 - xi.z) / 2 * first[-1] + (1 + xi.z) / 2 * second[-1],
            u=(1 - xi.z) / 2 * second[:-1] - (1 + xi.z) / 2 * first[:-1],
            z=(xi.w * (second[-1] - first[-1]) - xi.u @ by_v) / 2,
            others=others,
        )

    def merged(self, xi: Components) -> Weights:
        """The student with the one unit (v, w) where the earlier of the pair was."""
        rows = jnp.concatenate([jnp.append(xi.v, xi.w)[None], xi.others])
        return rows[jnp.append(self.order[:2].min(), self.order[2:]).argsort()]

    def _apart(self, rows: Array) -> tuple[Array, Array, Array]:
        """An odd unit is unchanged by a flip of all its signs, which makes the pair overlap."""
        rows = rows[self.order]
        return self.sign * rows[0], rows[1], rows[2:]

    def _together(self, first: Array, second: Array, others: Array) -> Array:
        rows = jnp.concatenate([self.sign * first[None], second[None], others])
        return rows[self.order.argsort()]


def descend(xi: Components, force: Components) -> Components:
    """dξ/dt = T Tᵀ l for the negative gradient l: eqs. (37)–(40), the same for either s."""
    w, u, z = xi.w, xi.u, xi.z
    spread = (z**2 + 1) / w**2
    along = u @ force.v
    return Components(
        v=(z**2 + 1) / 2 * force.v
        + spread / 2 * along * u
        - z / w * force.w * u
        + z * force.u
        + spread * force.z * u,
        w=-z / w * along + 2 * force.w - 2 * z / w * force.z,
        u=z * force.v + 2 * force.u,
        z=spread * along - 2 * z / w * force.w + 2 * spread * force.z,
        others=force.others,
    )
