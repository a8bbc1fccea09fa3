"""A network whose inner weights are given by an angle and a norm for each unit."""

import numpy as np
from jaxtyping import Float
from scipy.special import cosdg, sindg

from jaxsing.network.form import Form
from jaxsing.network.mlp import MLP
from jaxsing.network.order import host_rows, own_copy, places, weight_names


class Polar:
    """Jᵢ = norm (cos(angle) e₁ + sin(angle) aᵢ), with angles in degrees from the axis of input 1.

    aᵢ is the direction of the rest of the given Jᵢ, so each unit turns in a plane of its own.
    On two inputs it is e₂.

    Attributes:
        values: For each unit `angle1`, `norm1` and its other weights, and then any output bias.
    """

    def __init__(self, network: MLP) -> None:
        self._rows, self._form, n = host_rows(network), Form.of(network), network.inputs
        self._places = dict(zip(weight_names(network), places(network), strict=True))
        self._aside = [_direction(row[1:n]) for row in self._rows[: network.units]]
        self.values: dict[str, float] = {}
        for name, place in self._places.items():
            unit, column = divmod(place, self._rows.shape[1])
            if column >= n:
                self.values[name] = float(self._rows[unit, column])
            elif column == 0:
                inner = self._rows[unit, :n]
                angle = np.degrees(np.arctan2(inner[1:] @ self._aside[unit], inner[0]))
                self.values[f"angle{unit + 1}"] = float(angle)
                self.values[f"norm{unit + 1}"] = float(np.linalg.norm(inner))

    def network(self, values: dict[str, float]) -> MLP:
        """The network with some of its `values` changed. The other units stay as they are."""
        rows, values = self._rows.copy(), self.values | values
        for name in values.keys() & self._places:
            rows.flat[self._places[name]] = values[name]
        for unit, aside in enumerate(self._aside):
            names = (f"angle{unit + 1}", f"norm{unit + 1}")
            if any(values[name] != self.values[name] for name in names):
                angle, norm = (values[name] for name in names)
                # So that units 180° apart are opposite to the last bit.
                half_turns, angle = divmod(angle, 180)
                inner = (-1) ** half_turns * norm * np.append(cosdg(angle), sindg(angle) * aside)
                rows[unit, : len(inner)] = inner
        return own_copy(rows, self._form)


def _direction(rest: Float[np.ndarray, " n-1"]) -> Float[np.ndarray, " n-1"]:
    if len(rest) > 1 and rest.any():
        return rest / np.linalg.norm(rest)
    return np.eye(1, len(rest))[0]
