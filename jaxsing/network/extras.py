"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


class MissingExtraError(ImportError):
    """A feature was used without the extra that installs its libraries."""


@contextmanager
def from_extra(extra: str, feature: str) -> Iterator[None]:
    """Let the imports inside fail with a message that names the extra of jaxsing to install."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f"{feature} needs the extra jaxsing[{extra}] ({error}). "
            f'In a clone of jaxsing, run: pip install ".[{extra}]"'
        ) from error
