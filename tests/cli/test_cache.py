import os
import re
import subprocess
import sys

import jaxsing as js


def run(code, **environment):
    kept = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    # platformdirs reads the variable on some systems only, and no test may touch the real folder.
    folder = "import os, pathlib, platformdirs as p; p.user_cache_path = lambda *_, **__: "
    code = f"{folder}pathlib.Path(os.environ['FOLDER'])\n{code}"
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=kept | environment, capture_output=True, text=True)


def test_a_second_run_reuses_the_compiled_code_even_after_a_write_was_cut_short(tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "jit_cut-0-cache").write_bytes(b"half")
    js.save(tmp_path / "m.json", js.MLP([[1, 2]], [3]), inputs=["a", "b"])
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    paths = [str(tmp_path / name) for name in ("m.json", "a.csv", "p.csv")]
    line = ["predict", *paths[:2], "--output", paths[2], "--overwrite"]
    code = f"from jaxsing.cli.app import app; app({line})"
    logging = {"JAX_LOG_COMPILES": "1", "PYTHONPROFILEIMPORTTIME": "1"}
    logs = [run(code, FOLDER=str(tmp_path / "cache"), **logging) for _ in range(2)]
    assert ["cache hit" in log.stderr for log in logs] == [False, True]
    assert not any("Error" in log.stderr for log in logs)
    assert not (tmp_path / "cache" / "jit_cut-0-cache").exists()
    assert not re.search(r"\| +(diffrax|xarray|zarr|matplotlib)$", logs[1].stderr, re.MULTILINE)
    assert re.search(r"\| +pandas$", logs[1].stderr, re.MULTILINE)


def test_the_cache_gives_way_to_jaxs_setting_and_to_a_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    code = (
        "from jaxsing.cli.cache import use_compilation_cache; use_compilation_cache();"
        "print(os.environ.get('JAX_COMPILATION_CACHE_DIR'))"
    )
    assert run(code, FOLDER=str(tmp_path / "file" / "cache")).stdout.strip() == "None"
    chosen = run(code, FOLDER=str(tmp_path / "cache"), JAX_COMPILATION_CACHE_DIR="mine")
    assert (chosen.stdout.strip(), os.listdir(tmp_path)) == ("mine", ["file"])


def test_a_flow_has_no_callback_to_keep_it_out_of_the_cache(tmp_path):
    code = (
        "from jaxsing.cli.cache import use_compilation_cache; use_compilation_cache();"
        "import jax, jaxsing as js; teacher = js.guo.teacher();"
        "print(jax.make_jaxpr(lambda t: js.flow(teacher, teacher, t).loss)(1.0))"
    )
    program = run(code, FOLDER=str(tmp_path)).stdout
    assert "while" in program
    assert "callback" not in program
