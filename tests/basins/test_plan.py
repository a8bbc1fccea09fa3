import dataclasses

import jax
import numpy as np
import pytest
from reference import rows

import jaxsing as js
from jaxsing.basins import batch, plan
from jaxsing.landscape import hardware
from jaxsing.landscape.task import Outline


@dataclasses.dataclass(frozen=True)
class Card:
    core_count: int
    gigabytes: float

    def memory_stats(self):
        return {"bytes_limit": int(self.gigabytes * 1e9)}


def plan_for(card, size):
    return plan.make_plan(size, size, size, Outline(), False, hardware.Hardware(card, False))


@pytest.mark.parametrize("size", [2, 4, 8, 20])
def test_a_small_card_gets_a_smaller_plan(size):
    large, small = plan_for(Card(132, 60), size), plan_for(Card(10, 0.4), size)
    assert small.lanes < large.lanes
    assert hardware.Hardware(None, False).workers * small.workspace < 0.4e9


def test_a_network_too_big_for_the_card_is_refused():
    with pytest.raises(MemoryError, match=r"10,100 weights needs .* lets JAX use 2\.0 GB"):
        plan_for(Card(10, 2), 100)


def test_a_card_that_is_short_of_memory_works_in_smaller_parts(monkeypatch, caplog):
    starts, teacher = js.random_starts(100, 1, 1), js.MLP([[0.7]], [0.4])
    compile_programs, room = batch.compile_programs, [8]

    def within_room(plan, *arguments):
        if plan.lanes > room[0]:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return compile_programs(plan, *arguments)

    monkeypatch.setattr(hardware, "_is_cpu", lambda device: False)
    monkeypatch.setattr(plan, "_GPU_LANES", 16)
    monkeypatch.setattr(batch, "compile_programs", within_room)
    monkeypatch.setattr(batch, "_instead_of", {})
    assert (js.sweep(starts[:1], teacher, 1.0, target_loss=1e-3).t == 1).all()
    with jax.log_compiles():
        basins = js.sweep(starts, teacher, rate=np.geomspace(1e-3, 1, 100), target_loss=1e-9)
    assert "Compiling" not in caplog.text
    assert basins.counts() == {js.Outcome.SOLVED: 100}
    signs = basins.attractors.sign[basins.attractor]
    np.testing.assert_allclose(
        rows(basins.final), signs[..., None] * rows(teacher)[None], atol=1e-5
    )

    room[0] = 0
    with pytest.raises(MemoryError, match="has less than that free"):
        js.sweep(starts, teacher)
