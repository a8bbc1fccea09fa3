import json
import subprocess
import sys
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit

import jaxsing as js
from jaxsing.network.saving import read_model

# Written by the release that made format 1. They must open for ever, so never write them again.
STORED = Path(__file__).parent / "models"
draw = np.random.default_rng(0).normal
NET = js.MLP([[5e-324, -0.0], [1.7e308, 0.1 + 0.2]], [1 / 3, 2])
TOP = js.MLP(draw(size=(2, 3)), draw(size=(2, 1)), activation="tanh", outer_bias=[0.1])


def test_format_1_opens():
    model, inputs, targets = read_model(STORED / "format-1.json")
    assert (inputs, targets) == (["dose", "Temp °C"], ["yield"])
    expected = 1.5 * expit(0.3 - 2 + 0.5) - 0.25 * expit(1 + 0.5 - 1) + 2
    assert model([3, 1]) == pytest.approx(expected, rel=1e-14)
    deep = js.load(STORED / "format-1-deep.json", activation=jnp.sin)
    np.testing.assert_allclose(deep([3, 1]), np.tanh(np.sin(2 * np.sin(2.5)) * np.array([3, -1])))


@pytest.mark.parametrize(
    "model",
    [
        NET,
        TOP,
        js.MLP(draw(size=(3, 2, 1)), draw(size=(3, 2)), outer_bias=draw(size=3)),
        js.DeepMLP([], TOP),
        js.DeepMLP([(draw(size=(4, 2)), None), (draw(size=(3, 4)), draw(size=3))], TOP),
        js.DeepMLP([], TOP, output_activation="sigmoid"),
    ],
)
def test_every_bit_comes_back(tmp_path, model):
    js.save(tmp_path / "new" / "net", model)
    loaded = js.load(tmp_path / "new" / "net")
    assert eqx.tree_equal(loaded, model)
    for ours, theirs in zip(jax.tree.leaves(loaded), jax.tree.leaves(model), strict=True):
        assert np.asarray(ours).tobytes() == np.asarray(theirs).tobytes()


def test_a_users_activation_must_be_supplied_and_be_the_same(tmp_path):
    path, model = tmp_path / "net", js.DeepMLP([], TOP, output_activation=jnp.log)
    js.save(path, model)
    assert eqx.tree_equal(js.load(path, output_activation=jnp.log), model)
    with pytest.raises(ValueError, match=r"'log'.*output_activation="):
        js.load(path)
    with pytest.raises(ValueError, match="other values than 'log'"):
        js.load(path, output_activation=jnp.sin)
    with pytest.raises(ValueError, match="activation='tanh'"):
        js.load(path, activation=jnp.sin, output_activation=jnp.log)


def test_only_a_model_file_is_replaced_and_only_when_asked(tmp_path):
    path, notes = tmp_path / "net", tmp_path / "notes"
    js.save(path, NET)
    with pytest.raises(FileExistsError, match="overwrite"):
        js.save(path, TOP)
    assert js.load(path).activation == "erf"
    js.save(path, TOP, overwrite=True)
    assert js.load(path).activation == "tanh"
    notes.write_text("{}")
    for other in (notes, tmp_path):
        with pytest.raises(FileExistsError, match="not a jaxsing model file"):
            js.save(other, NET, overwrite=True)
    assert notes.read_text() == "{}"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def fill_the_disk(path, text, **_):
        path.write_bytes(text[:20].encode())
        raise OSError("No space left on device")

    js.save(tmp_path / "net", NET)
    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        js.save(tmp_path / "net", TOP, overwrite=True)
    assert [js.load(path).activation for path in tmp_path.iterdir()] == ["erf"]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (js.MLP([[np.nan]], [1]), {}, "finite"),
        (NET, {"inputs": ["a"]}, "2 distinct names"),
        (NET, {"inputs": "ab"}, "2 distinct names"),
        (NET, {"axes": {}}, "axes is for"),
    ],
)
def test_what_could_not_be_read_back_is_not_written(tmp_path, model, options, message):
    with pytest.raises(ValueError, match=message):
        js.save(tmp_path / "net", model, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"jaxsing_model": 2}, "needs a newer jaxsing"),
        ({"outer": [1]}, "damaged: outer"),
        ({"inner": [[1, None], [2, 3]]}, "damaged: inner"),
        ({"activation": "swish"}, "damaged: activation"),
        ({"inner_biases": [1, 2]}, "damaged: inner_biases"),
    ],
)
def test_a_changed_file_is_refused(tmp_path, change, message):
    fields = json.loads((STORED / "format-1.json").read_bytes())
    (tmp_path / "net").write_text(json.dumps(fields | change))
    with pytest.raises(ValueError, match=message):
        js.load(tmp_path / "net")


def test_a_model_needs_neither_xarray_nor_zarr(tmp_path):
    code = (
        "import sys, jaxsing as js; js.save(sys.argv[1], js.MLP([[1]], [1])); js.load(sys.argv[1]);"
        "print({'xarray', 'zarr', 'pandas'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "net"], text=True)
    assert output.strip() == "set()"
