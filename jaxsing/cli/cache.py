"""Keep compiled code between runs."""

import os
import sys
import tempfile

import platformdirs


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
        except (OSError, RuntimeError):  # The second is for a user with no home folder.
            return  # JAX would warn at every compilation.
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
    # By default JAX keeps only what took a second, and the many small programs add up.
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
