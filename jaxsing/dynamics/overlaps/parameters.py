"""The order parameters: all that the loss knows of a student and a teacher."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsing.landscape.arguments import check_networks
from jaxsing.network.checks import is_traced, real_numbers, whole_number
from jaxsing.network.mlp import MLP
from jaxsing.singular.labelled import DataFrame, Dataset, Figure, along, batch_dims, dataset, table
from jaxsing.singular.text import show


@dataclasses.dataclass(frozen=True, init=False, repr=False, eq=False)
class OrderParameters:
    """The overlaps of K student units Jᵢ and M teacher units tₘ, and their output weights.

    They are NumPy arrays. A batch has leading axes on `Q`, `R` and `w`, and indexing picks from it.

    Args:
        Q: Jᵢ·Jⱼ, with shape `(K, K)`.
        R: Jᵢ·tₘ, with shape `(K, M)`.
        T: tₘ·tₙ, with shape `(M, M)`. The default is the identity.
        w, v: The student's and the teacher's output weights. One number serves all units.
        inputs: The number of inputs, n.

    >>> import jaxsing as js
    >>> js.OrderParameters(Q=[[0.5]], R=[[0.1, 0.2]], inputs=1000)
    OrderParameters(1,000 inputs: Q = 0.5, R = (0.1, 0.2), T = (1, 0; 0, 1), w = 1, v = (1, 1))
    """

    Q: Float[np.ndarray, "*batch K K"]
    R: Float[np.ndarray, "*batch K M"]
    T: Float[np.ndarray, "M M"]
    w: Float[np.ndarray, "*batch K"]
    v: Float[np.ndarray, " M"]
    inputs: int

    def __init__(
        self, Q: Any, R: Any, T: Any = None, w: Any = 1.0, v: Any = 1.0, *, inputs: int
    ) -> None:
        R = real_numbers("R", R).copy()
        if R.ndim < 2 or 0 in R.shape[-2:]:
            raise ValueError(f"R must have shape (student units, teacher units), got {R.shape}")
        *batch, k, m = R.shape
        fields = {"R": R, "inputs": whole_number("inputs", inputs)}
        for name, value, shape in [
            ("Q", Q, (*batch, k, k)),
            ("T", np.eye(m) if T is None else T, (m, m)),
            ("w", w, (*batch, k)),
            ("v", v, (m,)),
        ]:
            array = real_numbers(name, value)
            if array.shape != shape and (array.ndim or name in "QT"):
                raise ValueError(f"{name} must have shape {shape} to fit R, got {array.shape}")
            fields[name] = np.broadcast_to(array, shape).copy()
        vars(self).update(fields)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The leading axes, which are `()` for one student."""
        return self.w.shape[:-1]

    def __getitem__(self, index: Any) -> "OrderParameters":
        """Pick students from a batch."""
        chosen = np.arange(self.w[..., 0].size).reshape(self.batch_shape)[index]
        Q, R, w = (
            array.reshape(-1, *array.shape[len(self.batch_shape) :])[chosen]
            for array in (self.Q, self.R, self.w)
        )
        return dataclasses.replace(self, Q=Q, R=R, w=w)

    def plot(self) -> Figure:
        """Draw Q, R and T as matrices or, for a batch, each entry of Q, R and w along it."""
        from jaxsing.plot.overlaps import order_figure

        return order_figure(self)

    def to_xarray(self) -> Dataset:
        """`Q`, `R`, `T`, `w` and `v`, after the axes of any batch."""
        batch = batch_dims("network", self.batch_shape)
        variables = along(*batch, "unit", "other_unit", Q=self.Q)
        variables |= along(*batch, "unit", "teacher_unit", R=self.R)
        variables |= along("teacher_unit", "other_teacher_unit", T=self.T)
        variables |= along(*batch, "unit", w=self.w) | along("teacher_unit", v=self.v)
        return dataset(variables, inputs=self.inputs)

    def to_pandas(self) -> DataFrame:
        """A row for each student, with a column for each entry of Q, R and w, such as `R_2_1`."""
        return table(self.to_xarray(), batch_dims("network", self.batch_shape), ["Q", "R", "w"])

    def __repr__(self) -> str:
        if self.batch_shape or max(self.R.shape) > 4:
            facts = [f"{name} of shape {getattr(self, name).shape}" for name in "QR"]
        else:
            facts = [f"{name} = {_in_rows(getattr(self, name))}" for name in "QRTwv"]
        return f"OrderParameters({self.inputs:,} inputs: {', '.join(facts)})"


def order_parameters(student: MLP, teacher: MLP) -> OrderParameters:
    """Q = J Jᵀ, R = J tᵀ, T = t tᵀ and the output weights, for a student or a batch of them.

    >>> import jaxsing as js
    >>> print(js.order_parameters(js.guo.table_1_start(), js.guo.teacher()).R)
    [[ 0.03   0.32 ]
     [-0.275 -0.21 ]]
    """
    if is_traced((student, teacher)):
        raise TypeError("order parameters cannot be taken under jit, vmap or grad; give a batch")
    check_networks(student, teacher)
    J, t = np.asarray(student.inner), np.asarray(teacher.inner)
    return OrderParameters(
        J @ J.mT, J @ t.T, t @ t.T, student.outer, teacher.outer, inputs=student.inputs
    )


def _in_rows(array: np.ndarray) -> str:
    rows = "; ".join(", ".join(map(show, row)) for row in np.atleast_2d(array))
    return f"({rows})" if array.size > 1 else rows
