"""Networks on disk, as JSON. See docs/model-file.md."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import jax
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from jaxsing.network.activations import Activation
from jaxsing.network.checks import real_array
from jaxsing.network.deep import DeepMLP
from jaxsing.network.files import check_replaceable, written_whole
from jaxsing.network.mlp import MLP

FORMAT_VERSION = 1
_PROBES = (-2.0, -0.5, 0.25, 1.5)  # Part of the format: where a user's activation is sampled.


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Layer(_Record):
    weights: list
    bias: list | None


class _OwnActivation(_Record):
    name: str
    values: Annotated[list[float | None], Field(min_length=len(_PROBES), max_length=len(_PROBES))]


class _File(_Record):
    jaxsing_model: Annotated[int, Field(ge=1)]
    inputs: list[str] | None
    targets: list[str] | None
    activation: str | _OwnActivation
    output_activation: str | _OwnActivation | None
    layers: list[_Layer] | None
    inner: list
    inner_bias: list | None
    outer: list
    outer_bias: list | float | None


class Saved(NamedTuple):
    """A network, and the names of its columns if it was saved with them."""

    model: MLP | DeepMLP
    inputs: list[str] | None
    targets: list[str] | None


def save_model(
    path: Path,
    model: MLP | DeepMLP,
    *,
    inputs: Sequence[str] | None,
    targets: Sequence[str] | None,
    overwrite: bool,
) -> None:
    """The part of `save` that writes a network."""
    check_model_destination(path, overwrite=overwrite)
    _check(model, inputs, targets)
    top, layers, output_activation = model, None, None
    if isinstance(model, DeepMLP):
        top, output_activation = model.top, model.output_activation
        layers = [{"weights": weights, "bias": bias} for weights, bias in model.layers]
    fields = {
        "jaxsing_model": FORMAT_VERSION,
        "inputs": None if inputs is None else list(inputs),
        "targets": None if targets is None else list(targets),
        "activation": _describe(model.activation),
        "output_activation": _describe(output_activation),
        "layers": layers,
        **{name: getattr(top, name) for name in ("inner", "inner_bias", "outer", "outer_bias")},
    }
    # Python writes the shortest digits that read back as the same float.
    text = json.dumps(fields, indent=1, default=lambda array: array.tolist())
    with written_whole(path) as fresh:
        fresh.write_text(text + "\n", encoding="ascii")
        check_model_destination(path, overwrite=overwrite)


def load(
    path: str | os.PathLike,
    *,
    activation: Activation | None = None,
    output_activation: Activation | None = None,
) -> MLP | DeepMLP:
    """Read a network that `save` or `jaxsing fit` wrote. Every weight comes back exactly.

    The file holds no code. So if an activation was a function of your own, pass it again.

    >>> import tempfile, jaxsing as js
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     js.save(f"{folder}/net.json", js.MLP([[0.1, 2.0]], [3.0], activation="tanh"))
    ...     net = js.load(f"{folder}/net.json")
    >>> net.activation, net.inner.tolist()
    ('tanh', [[0.1, 2.0]])
    """
    return read_model(Path(path).expanduser(), activation, output_activation).model


def read_model(
    path: Path, activation: Activation | None = None, output_activation: Activation | None = None
) -> Saved:
    """As `load`, with the names of the columns."""
    fields = _open(path)
    if isinstance(version := fields["jaxsing_model"], int) and version > FORMAT_VERSION:
        raise ValueError(f"{path} has format {version}, which needs a newer jaxsing")
    try:
        file = _File.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(f"{path} is damaged: {fault['loc'][0]}: {fault['msg']}") from None
    hidden = _restore(path, "activation", file.activation, activation)
    output = _restore(path, "output_activation", file.output_activation, output_activation)
    try:
        biases = {"inner_bias": file.inner_bias, "outer_bias": file.outer_bias}
        top = MLP(file.inner, file.outer, activation=hidden, **biases)
        layers = [(layer.weights, layer.bias) for layer in file.layers or []]
        is_deep = file.layers is not None or output is not None
        model = DeepMLP(layers, top, output_activation=output) if is_deep else top
        _check(model, file.inputs, file.targets)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    return Saved(model, file.inputs, file.targets)


def check_model_destination(path: Path, *, overwrite: bool) -> None:
    """Refuse to replace anything unasked, or ever to replace what is not a model file."""
    check_replaceable(path, overwrite, _open, "model file")


def _open(path: Path) -> dict[str, Any]:
    if path.is_dir():
        raise ValueError(f"{path} is a folder, not a model file; load_basins reads a sweep's store")
    try:
        fields = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not a jaxsing model file, or is damaged: {error}") from None
    if not isinstance(fields, dict) or "jaxsing_model" not in fields:
        raise ValueError(f"{path} is not a jaxsing model file: it has no key 'jaxsing_model'")
    return fields


def _check(model: MLP | DeepMLP, inputs: Any, targets: Any) -> None:
    if not all(leaf.size and np.isfinite(leaf).all() for leaf in jax.tree.leaves(model)):
        raise ValueError("a model file needs at least one network, and weights that are finite")
    outputs = (model.top if isinstance(model, DeepMLP) else model).output_shape or (1,)
    for what, names, count in [("inputs", inputs, model.inputs), ("targets", targets, outputs[0])]:
        if names is None:
            continue
        is_text = not isinstance(names, str) and all(isinstance(name, str) for name in names)
        if not (is_text and len(set(names)) == len(names) == count):
            raise ValueError(f"{what} must be a list of {count} distinct names, got {names!r:.80}")


def _describe(activation: Activation | None) -> Any:
    if not callable(activation):
        return activation
    values = [float(value) if np.isfinite(value) else None for value in _sample(activation)]
    return {"name": getattr(activation, "__name__", type(activation).__name__), "values": values}


def _restore(path: Path, what: str, saved: str | _OwnActivation | None, given: Any) -> Any:
    if not isinstance(saved, _OwnActivation):
        if given not in (None, saved):
            raise ValueError(f"{path} has {what}={saved!r}, so leave that argument out")
        return saved
    if not callable(given):
        raise ValueError(
            f"the {what} of {path} is a user's own function, {saved.name!r}; "
            f"supply it in Python, as in js.load(path, {what}=...)"
        )
    if not np.allclose(_sample(given), np.array(saved.values, float), rtol=1e-6, equal_nan=True):
        raise ValueError(
            f"{what} gives other values than {saved.name!r}, which {path} was made with"
        )
    return given


def _sample(function: Any) -> np.ndarray:
    values = np.asarray(function(real_array("probes", _PROBES)), float)
    return np.where(np.isfinite(values), values, np.nan)
