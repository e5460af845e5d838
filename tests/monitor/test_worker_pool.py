import time
from contextlib import ExitStack
from pathlib import Path

from grpotop.monitor.threads import Supervisor
from grpotop.monitor.worker_pool import WorkerPool
from tests.support import wait_for


def test_a_request_that_comes_during_a_poll_is_not_lost():
    pool = WorkerPool(Supervisor(lambda: None), wake=lambda: None)

    class Source:
        path, result = Path("source"), 0

        def poll(self):
            if not self.result:
                pool.submit(self)
            self.result += 1
            return False

    source = Source()
    with ExitStack() as stack:
        stack.callback(pool.stop)
        pool.submit(source)
        pool.add_worker_if_needed()
        assert wait_for(lambda: source.result == 2, seconds=5)


def test_a_source_is_not_polled_until_the_workers_are_let_go():
    pool = WorkerPool(Supervisor(lambda: None), wake=lambda: None)

    class Source:
        path, result = Path("source"), 0

        def poll(self):
            self.result += 1
            return False

    source = Source()
    with ExitStack() as stack:
        stack.callback(pool.stop)
        with pool.held_back():
            pool.submit(source)
            pool.add_worker_if_needed()
            time.sleep(0.1)
            assert source.result == 0
        assert wait_for(lambda: source.result == 1, seconds=5)
