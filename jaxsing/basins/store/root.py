"""A store's root document, which says that a folder is ours and which format it has."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

FORMAT_VERSION = 2
ROOT = "zarr.json"
LIMITS = "limits"  # The folder of what only a resumed sweep needs.
SPARE_ROOT = f"{LIMITS}/root.json"


def root_of(store: Path) -> dict[str, Any]:
    """The root, or its spare copy if that is all there is. Refuse what is not a store of ours."""
    root = read_root(store / ROOT) or read_root(store / SPARE_ROOT)
    if root is None:
        raise ValueError(f"{store} is not a jaxsing store")
    return root


def read_root(file: Path) -> dict[str, Any] | None:
    """The root document of a store of ours, or `None` if this file is no such thing."""
    try:
        root = json.loads(file.read_bytes()) if file.is_file() else {}
        return root if root["attributes"]["jaxsing_format"] else None
    except (ValueError, KeyError, TypeError):
        return None


def check_format(path: Path, attributes: Mapping[str, Any]) -> None:
    """Refuse a store from a later release."""
    if (version := attributes["jaxsing_format"]) not in range(1, FORMAT_VERSION + 1):
        raise ValueError(f"{path} has format {version}, which needs a newer jaxsing")
