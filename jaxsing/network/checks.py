"""Checks on users' arguments. Each error names the argument at fault."""

import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


def require_x64() -> None:
    """Refuse to run in single precision, which cannot tell the plateaus apart."""
    if jax.dtypes.canonicalize_dtype(np.float64) != np.float64:
        raise RuntimeError(
            "jaxsing needs JAX's 64-bit mode, and it is off. "
            'Turn it on with jax.config.update("jax_enable_x64", True).'
        )


def is_traced(value: Any) -> bool:
    """Whether `value` is unknown until run time, as it is under `jit` or `vmap`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def real_numbers(name: str, value: Any) -> Float[np.ndarray, "..."]:
    """Promote a known value of any real type to float64, on the host."""
    try:
        array = np.asarray(float(value) if type(value) is int else value)
    except ValueError:
        raise ValueError(f"{name} must be rectangular, but its rows differ in length") from None
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise ValueError(f"{name} must hold real numbers, got {value!r:.80}")
    return array.astype(np.float64, copy=False)


def real_array(name: str, value: Any) -> Float[Array, "..."]:
    """Promote a value of any real type, known or traced, to a float64 JAX array."""
    require_x64()
    if is_traced(value):
        return jnp.asarray(value, dtype=jnp.float64)
    # The copy keeps later changes to the caller's array out of ours.
    with jax.ensure_compile_time_eval():
        return jax.device_put(real_numbers(name, value).copy())


def check_range(
    name: str, value: Any, *, at_least: float = -np.inf, at_most: float = np.inf
) -> None:
    """Check that `value` is finite and in range, unless it is traced."""
    if is_traced(value):
        return
    known = real_numbers(name, value)
    if (np.isfinite(known) & (known >= at_least) & (known <= at_most)).all():
        return
    for fault, demand in [
        (~np.isfinite(known), "finite"),
        (known < at_least, f"at least {at_least:g}"),
        (known > at_most, f"at most {at_most:g}"),
    ]:
        if fault.any():
            raise ValueError(f"{name} must be {demand}, got {known[fault][0]:g}")


def bounded(name: str, value: Any, **bounds: float) -> Any:
    """Promote `value`, after `check_range`. A known value stays on the host, which is quicker."""
    if is_traced(value):
        return real_array(name, value)
    require_x64()
    known = real_numbers(name, value).copy()
    check_range(name, known, **bounds)
    return known


def scalar(name: str, value: Any, **bounds: float) -> Float[Array, ""]:
    """As `bounded`, for a single number."""
    array = bounded(name, value, **bounds)
    if array.ndim:
        raise ValueError(f"{name} must be a single number, got shape {array.shape}")
    return array


def number(name: str, value: Any, *, at_least: float) -> float:
    """As `scalar`, for a known value, as a Python float."""
    if type(value) in (int, float) and at_least <= value < 1e300:
        return float(value)
    return float(scalar(name, value, at_least=at_least))


def whole_number(name: str, value: Any, *, at_least: int = 1) -> int:
    """Check a count."""
    try:
        count = operator.index(value)
    except TypeError:
        raise ValueError(f"{name} must be a whole number, got {value!r:.80}") from None
    if count > 2**62:
        raise ValueError(f"{name} is too large, got {count}")
    if count < at_least:
        raise ValueError(f"{name} must be at least {at_least}, got {count}")
    return count
