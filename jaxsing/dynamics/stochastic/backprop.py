"""A network's error on samples, and its gradient. Runs lie in lanes, on the last axis if any."""

from typing import NamedTuple, TypedDict

from jaxtyping import Array, Float

from jaxsing.landscape.lanes import stored, total
from jaxsing.network.activations import erf_slope, erf_value, saturation


class Layers(TypedDict):
    """Weights in the form that an optimiser sees."""

    inner: Float[Array, "k n *lanes"]
    outer: Float[Array, "k *lanes"]


class Tile(NamedTuple):
    """Samples that are worked on at once. Zeros are padding, which has no error or gradient."""

    x: Float[Array, "n samples *lanes"]
    y: Float[Array, "samples *lanes"]


def layers_of(rows: Float[Array, "k n+1 *lanes"]) -> Layers:
    """Split rows (Jᵢ, wᵢ)."""
    return {"inner": rows[:, :-1], "outer": rows[:, -1]}


def output(layers: Layers, x: Float[Array, "n samples *lanes"]) -> Float[Array, "samples *lanes"]:
    """f(x) for each sample."""
    return total(layers["outer"][:, None] * _hidden(layers, x)[0], 0)


def error_and_gradient(
    layers: Layers, tile: Tile, share: Float[Array, ""]
) -> tuple[Float[Array, "*lanes"], Layers]:
    """`share` times the sum of the paper's eq. (8) over the samples, and its gradient."""
    outer = layers["outer"][:, None]
    value, saturated = _hidden(layers, tile.x)
    residual = stored(total(outer * value, 0) - tile.y)
    pull = share * residual
    back = stored(pull[None] * outer * erf_slope(saturated))
    return (pull * residual).sum(0) / 2, {
        "inner": (back[:, None] * tile.x[None]).sum(2),
        "outer": (pull[None] * value).sum(1),
    }


def _hidden(layers: Layers, x: Array) -> tuple[Array, Array]:
    drive = stored(total(layers["inner"][:, :, None] * x[None], 1))
    saturated = stored(saturation(drive))
    return stored(erf_value(drive, saturated)), saturated
