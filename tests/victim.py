"""A sweep in a process of its own, which is killed at a chosen moment."""

import itertools
import os
import signal
import sys

import jaxsing as js
from jaxsing.basins.plan import Plan

BLOCK = 100


def sweep(store, **options):
    starts = js.random_starts(370, 2, 2, seed=4)
    return js.sweep(starts, js.guo.teacher(), store=store, **options)


def sweep_until(moment, store, scheduler, moments):
    """Die at this operation on the store's files. A sweep that lives reports how many it made."""
    from distributed import Client

    Plan.block, clock = BLOCK, itertools.count()

    def watch(event, arguments):
        touches = event in ("open", "os.mkdir", "os.rename") and str(store) in str(arguments[0])
        if touches and next(clock) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    with Client(scheduler) as client:
        sys.addaudithook(watch)
        sweep(store, executor=client)
    moments.send(next(clock))
