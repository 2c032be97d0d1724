import subprocess
import sys
import time
from contextlib import suppress
from contextvars import ContextVar
from threading import Barrier, Event, current_thread

import pytest

from pi_jev_demo import background


def python(code):
    program = f"import time\nfrom pi_jev_demo import background\n{code}"
    return subprocess.run([sys.executable, "-c", program], timeout=60).returncode


def test_work_never_queues_behind_other_work():
    everyone = Barrier(20, timeout=30)
    outcomes = [background.start(everyone.wait) for _ in range(20)]
    assert sorted(outcome.result() for outcome in outcomes) == list(range(20))


def test_work_sees_its_callers_context_and_no_earlier_works():
    who = ContextVar("who")
    who.set("the caller")
    for _ in range(5):
        background.start(lambda: who.set("earlier work")).result()
        assert background.start(who.get).result() == "the caller"


@pytest.mark.parametrize("error", [TimeoutError, SystemExit])
def test_work_that_raises_has_finished(error):
    def fail():
        raise error

    outcome = background.start(fail)
    assert background.finishes(outcome, 30, Event())
    assert isinstance(outcome.exception(), error)


def test_a_deadline_or_an_abort_ends_the_wait_and_not_the_work():
    release, abort = Event(), Event()
    outcome = background.start(release.wait)
    assert not background.finishes(outcome, 0.01, abort)
    abort.set()
    assert not background.finishes(outcome, 3600, abort)
    release.set()
    assert outcome.result(30)


def test_unfinished_work_does_not_hold_the_process_open():
    assert python("background.start(lambda: time.sleep(3600))") == 0


def test_work_that_is_stopped_ends_even_if_it_catches_that_once():
    def spin():
        with suppress(BaseException):
            while True:
                time.sleep(0.01)
        while True:
            time.sleep(0.01)

    job = background.start(spin)
    job.stop()
    assert isinstance(job.exception(30), SystemExit)


def test_threads_are_used_again():
    assert len({background.start(current_thread).result() for _ in range(200)}) < 100


if sys.platform != "win32":

    def test_a_forked_process_gets_workers_of_its_own():
        code = """
import os
background.start(int).result()
while not background._idle:
    time.sleep(0.01)
if os.fork() == 0:
    os._exit(background.start(lambda: 7).result(10))
raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
"""
        assert python(code) == 7
