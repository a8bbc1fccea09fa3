import threading
from concurrent.futures import CancelledError

from jaxsing.explore.jobs import MOST_THREADS, Job, Worker


def test_a_newer_job_stops_those_under_way_and_those_between_never_begin():
    begun, running, may_go_on = [], threading.Semaphore(0), threading.Event()

    def job(number):
        def steps(check):
            begun.append(number)
            running.release()
            may_go_on.wait()
            check()
            yield from ("coarse", "fine")

        return Job(steps)

    worker, jobs = Worker(lambda: None), [job(number) for number in range(10)]
    for number, each in enumerate(jobs):
        worker.take(each)
        if number < MOST_THREADS:  # These need not wait for a job that is slow to stop.
            assert running.acquire(timeout=60)
    may_go_on.set()
    worker.join()
    assert begun == [*range(MOST_THREADS), 9]
    assert [job.result for job in jobs] == [None] * 9 + ["fine"]
    assert all(job.ended.is_set() for job in jobs)
    assert all(isinstance(job.error, CancelledError) for job in jobs[:9])


def test_a_worker_takes_more_work_after_an_error_and_then_keeps_no_thread():
    before, worker = set(threading.enumerate()), Worker(lambda: None)
    bad, good = Job(lambda _: iter([1 / 0])), Job(lambda _: iter([1]))
    for job in (bad, good):
        worker.take(job)
        worker.join()
    assert isinstance(bad.error, ZeroDivisionError)
    assert (good.result, good.error) == (1, None)
    assert set(threading.enumerate()) <= before
