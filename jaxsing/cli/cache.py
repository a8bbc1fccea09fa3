"""Keep compiled code between runs."""

import os
import sys
import tempfile
from pathlib import Path

import platformdirs

_MOST_BYTES = 2**25  # JAX looks at every entry whenever it adds one, so more would be slow.


def use_compilation_cache() -> None:
    """Point JAX's persistent cache at the user's cache folder, unless the user has chosen."""
    # JAX reads these variables when it loads. A program that loaded it first keeps its settings.
    if "jax" in sys.modules:
        return
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        try:
            folder = platformdirs.user_cache_path("jaxsing", appauthor=False).expanduser()
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # Its files are run as code.
            tempfile.TemporaryFile(dir=folder).close()
            _limit_size(folder)
        except (OSError, RuntimeError):  # The second is for a user with no home folder.
            return  # JAX would warn at every compilation.
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
    # JAX keeps no program that can call back to Python, as diffrax's checks of its times would.
    # Ours have been checked already.
    os.environ.setdefault("EQX_ON_ERROR", "nan")
    # By default JAX keeps only what took a second, and the many small programs add up.
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def _limit_size(folder: Path) -> None:
    """With a limit, JAX drops the entries least recently used, and locks while it writes."""
    if os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_MOST_BYTES)) == "-1":
        return
    # It stamps an entry once that is whole. One that was cut short, as by a full disk, would never
    # be replaced, and in JAX 0.10 it would stop all others from being added.
    names = set(os.listdir(folder))
    for name in names:
        if name.endswith("-cache") and name.removesuffix("cache") + "atime" not in names:
            (folder / name).unlink(missing_ok=True)
