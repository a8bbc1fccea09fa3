"""The network with one hidden layer."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.network.activations import Activation, function_of
from jaxsing.network.checks import is_traced, real_array


class MLP(eqx.Module):
    """f(x) = Σᵢ wᵢ φ(Jᵢ·x + bᵢ) + c, or a batch of such networks.

    Args:
        inner: The Jᵢ, with shape `(k, n)` for k units on n inputs.
        outer: The wᵢ, with shape `(k,)`, or `(k, m)` for m outputs.
        activation: φ: `"erf"`, which is erf(a / √2), a name like `"relu"`, or a JAX function.
        inner_bias: The bᵢ, with shape `(k,)`.
        outer_bias: c, with shape `()`, or `(m,)` for m outputs.

    A batch has the same leading axes on every array, and indexing picks from them.

    >>> import jaxsing as js
    >>> net = js.MLP(inner=[[0.2, -0.5], [0.7, 0.4]], outer=[0.5, 0.3])
    >>> print(f"{net([1.0, 0.0]):.4f}")
    0.2341
    """

    inner: Float[Array, "*batch k n"]
    outer: Float[Array, "*batch k"] | Float[Array, "*batch k m"]
    inner_bias: Float[Array, "*batch k"] | None
    outer_bias: Float[Array, "*batch"] | Float[Array, "*batch m"] | None
    activation: Activation = eqx.field(static=True)

    def __init__(
        self,
        inner: Any,
        outer: Any,
        *,
        activation: Activation = "erf",
        inner_bias: Any = None,
        outer_bias: Any = None,
    ) -> None:
        function_of("activation", activation)
        self.activation = activation
        self.inner = real_array("inner", inner)
        self.outer = real_array("outer", outer)
        self.inner_bias = None if inner_bias is None else real_array("inner_bias", inner_bias)
        self.outer_bias = None if outer_bias is None else real_array("outer_bias", outer_bias)

    def __check_init__(self) -> None:
        if self.inner.ndim < 2 or 0 in self.inner.shape[-2:]:
            raise ValueError(
                "inner must have shape (units, inputs), with at least one of each, "
                f"got {self.inner.shape}"
            )
        per_unit = self.inner.shape[:-1]
        if self.outer.shape[: len(per_unit)] != per_unit or len(self.output_shape) > 1:
            raise ValueError(
                f"outer must have one weight for each unit: inner has shape {self.inner.shape}, "
                f"so outer needs shape {per_unit}, got {self.outer.shape}"
            )
        for name, bias, shape in [
            ("inner_bias", self.inner_bias, per_unit),
            ("outer_bias", self.outer_bias, self.batch_shape + self.output_shape),
        ]:
            if bias is not None and bias.shape != shape:
                raise ValueError(f"{name} must have shape {shape}, got {bias.shape}")

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The leading axes, which are `()` for one network."""
        return self.inner.shape[:-2]

    @property
    def output_shape(self) -> tuple[int, ...]:
        """`()` for one output, or `(m,)`."""
        return self.outer.shape[self.inner.ndim - 1 :]

    @property
    def units(self) -> int:
        """The number of hidden units, k."""
        return self.inner.shape[-2]

    @property
    def inputs(self) -> int:
        """The input dimension, n."""
        return self.inner.shape[-1]

    def __call__(self, x: Any) -> Float[Array, "..."]:
        """Evaluate at `x` of shape `(..., n)`. A batch's axes come first in the result."""
        x = real_array("x", x)
        if x.shape[-1:] != (self.inputs,):
            raise ValueError(f"x must have shape (..., {self.inputs}), got {x.shape}")
        # Compiled code would keep the old values of whatever a user's function refers to.
        return (_output if callable(self.activation) else _compiled_output)(self, x)

    def __getitem__(self, index: Any) -> "MLP":
        """Pick networks from a batch."""
        index = index if isinstance(index, tuple) else (index,)
        # JAX would clamp an index that is out of range, where NumPy raises.
        np.broadcast_to(False, self.batch_shape)[index]

        def pick(leaf: Array) -> Array:
            where = index + (slice(None),) * (leaf.ndim - len(self.batch_shape))
            if is_traced(leaf) or not isinstance(leaf, jax.Array):
                return leaf[where]
            # JAX would compile for each new shape and kind of index.
            return jax.device_put(np.array(np.asarray(leaf)[where]))

        return jax.tree.map(pick, self)


def _output(network: MLP, x: Float[Array, "... n"]) -> Float[Array, "..."]:
    if network.batch_shape:
        return jax.vmap(_output, (0, None))(network, x)
    drive = x @ network.inner.T
    if network.inner_bias is not None:
        drive += jnp.broadcast_to(network.inner_bias, drive.shape)
    output = function_of("activation", network.activation)(drive) @ network.outer
    if network.outer_bias is not None:
        output += jnp.broadcast_to(network.outer_bias, output.shape)
    return output


_compiled_output = jax.jit(_output)
