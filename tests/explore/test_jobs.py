import threading
from concurrent.futures import CancelledError

from jaxsing.explore.jobs import Job, Worker


def test_a_newer_job_stops_the_one_under_way_and_those_between_never_begin():
    begun, is_running, may_go_on = [], threading.Event(), threading.Event()

    def job(name):
        def steps(check):
            begun.append(name)
            is_running.set()
            may_go_on.wait()
            check()
            yield f"coarse {name}"
            yield f"fine {name}"

        return Job(steps)

    worker, jobs = Worker(lambda: None), [job(name) for name in "abcd"]
    worker.take(jobs[0])
    is_running.wait()
    for later in jobs[1:]:
        worker.take(later)
    may_go_on.set()
    worker.join()
    assert begun == ["a", "d"]
    assert [job.result for job in jobs] == [None, None, None, "fine d"]
    assert all(job.ended.is_set() for job in jobs)
    assert all(isinstance(job.error, CancelledError) for job in jobs[:3])


def test_a_worker_takes_more_work_after_an_error_and_then_keeps_no_thread():
    before, worker = set(threading.enumerate()), Worker(lambda: None)
    bad, good = Job(lambda _: iter([1 / 0])), Job(lambda _: iter([1]))
    for job in (bad, good):
        worker.take(job)
        worker.join()
    assert isinstance(bad.error, ZeroDivisionError)
    assert (good.result, good.error) == (1, None)
    assert set(threading.enumerate()) <= before
