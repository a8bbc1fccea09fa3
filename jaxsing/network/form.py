"""What kind of network a set of weights belongs to, and where each weight lies in its rows.

The numerics work on *rows*. Unit i has the row (Jᵢ, bᵢ, wᵢ), with a column of wᵢ for each output.
An output bias adds a last row (0, 0, c), whose zeros are never trained.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool

from jaxsing.network.activations import Activation
from jaxsing.network.mlp import MLP
from jaxsing.network.traits import traits_of


class Form(NamedTuple):
    """All of an `MLP` but its widths and its values. Methods take rows with the lanes last."""

    activation: Activation = "erf"
    inner_bias: bool = False
    outer_bias: bool = False
    output_shape: tuple[int, ...] = ()

    @classmethod
    def of(cls, network: MLP) -> "Form":
        """The form of this network."""
        if isinstance(known := getattr(network, "form", None), Form):
            return known  # Its arrays may not exist yet.
        biases = (network.inner_bias is not None, network.outer_bias is not None)
        return cls(network.activation, *biases, network.output_shape)

    @property
    def outputs(self) -> int:
        """The number of output columns."""
        return math.prod(self.output_shape)

    @property
    def flips(self) -> bool:
        """Whether a unit can change the sign of its whole row, and keep the network's function."""
        traits = traits_of(self.activation)
        return traits.odd or (traits.odd_about_centre and self.outer_bias)

    @property
    def rescales(self) -> bool:
        """Whether a unit can multiply (Jᵢ, bᵢ) and divide wᵢ by any positive number."""
        return traits_of(self.activation).homogeneous

    def shape(self, units: int, inputs: int) -> tuple[int, int]:
        """The shape of the rows."""
        return units + self.outer_bias, inputs + self.inner_bias + self.outputs

    def layers(self, units: int, inputs: int) -> dict[str, tuple[int, ...]]:
        """The shape of each array of one network."""
        shapes = {"inner": (units, inputs), "outer": (units, *self.output_shape)}
        shapes |= {"inner_bias": (units,)} if self.inner_bias else {}
        return shapes | ({"outer_bias": self.output_shape} if self.outer_bias else {})

    def sizes(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """The units and inputs of rows with this shape."""
        return shape[0] - self.outer_bias, shape[1] - self.inner_bias - self.outputs

    def units(self, rows: Any) -> Any:
        """The rows of the hidden units."""
        return rows[:-1] if self.outer_bias else rows

    def inner(self, rows: Any) -> Any:
        """(Jᵢ, bᵢ) of each hidden unit."""
        return self.units(rows)[:, : -self.outputs]

    def outer(self, rows: Any) -> Any:
        """The wᵢ, with an axis for the outputs."""
        return self.units(rows)[:, -self.outputs :]

    def offset(self, rows: Any) -> Any:
        """The output bias c, with an axis for the outputs. The form must have one."""
        return rows[-1, -self.outputs :]

    def is_outer(self, like: Any) -> Bool[np.ndarray, "1 width ..."]:
        """True in the output columns, in a shape that broadcasts against the rows `like`."""
        width = like.shape[1]
        return (np.arange(width) >= width - self.outputs).reshape(1, width, *[1] * (like.ndim - 2))

    def exists(self, like: Any) -> Bool[np.ndarray, "rows width ..."]:
        """False at the zeros beside an output bias."""
        is_unit = np.arange(len(like)) < len(like) - self.outer_bias
        return is_unit.reshape(-1, *[1] * (like.ndim - 1)) | self.is_outer(like)


PLAIN = Form()
