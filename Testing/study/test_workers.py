import os
import subprocess
import sys
import time

import pytest

from robustrad.errors import InputError
from robustrad.runtime.tasks import Failure
from robustrad.runtime.workers import DIED, Workers
from robustrad.study.progress import reporting_to


@pytest.mark.parametrize("jobs", [1, 2])
def test_results_keep_their_order_and_an_error_costs_one_item(jobs):
    def invert(number):
        if number == 3:
            raise InputError("Three is unusable.")
        if number == 5:
            raise MemoryError
        return 1 / number

    results = Workers(jobs).map(invert, range(300), "Inverting")

    assert results[0].reason == "Unexpected ZeroDivisionError: division by zero"
    assert results[3] == Failure("Three is unusable.")
    assert "Out of memory" in results[5].reason
    assert results[6:] == [1 / number for number in range(6, 300)]


def test_work_that_must_be_whole_raises_the_first_error():
    def refuse(_):
        raise InputError("Too few patients.")

    with pytest.raises(InputError, match="Too few patients"):
        Workers(2).map_or_raise(refuse, range(4), "Fitting")
    with pytest.raises(RuntimeError, match=r"(?s)ZeroDivisionError.*Traceback"):
        Workers(1).map_or_raise(lambda number: 1 / number, [0], "Fitting")


def test_an_item_that_kills_its_worker_costs_none_of_its_batch():
    results = Workers(2).map(lambda number: os._exit(9) if number == 150 else number, range(300), "Counting")
    assert results == [*range(150), DIED, *range(151, 300)]


def test_a_worker_killed_by_chance_costs_nothing(tmp_path):
    def die_once(number):
        if number == 7 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(9)
        return number

    assert Workers(2).map(die_once, range(20), "Counting") == list(range(20))
    assert (tmp_path / "died").exists()


@pytest.mark.parametrize("jobs", [1, 2])
def test_libraries_keep_to_one_thread(jobs):
    import numpy  # noqa: F401

    def threads(_):
        from threadpoolctl import threadpool_info

        return {library["num_threads"] for library in threadpool_info()}

    assert Workers(jobs).map(threads, range(2), "Counting") == [{1}, {1}]


def test_progress_counts_every_item():
    heard = []
    with reporting_to(lambda *news: heard.append(news)):
        Workers(2).map(abs, range(5), "Counting")
    assert heard == [("Counting", done, 5) for done in range(6)]


def test_a_script_needs_no_main_guard_and_its_workers_end_when_it_is_killed(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text(
        "import os, time\n"
        "from robustrad.runtime.workers import Workers\n"
        "print('started', flush=True)\n"
        "def wait(_): print('working', flush=True); time.sleep(600)\n"
        "Workers(2).map(wait, range(2), 'Waiting')\n"
    )
    process = subprocess.Popen([sys.executable, "-u", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    heard = b""
    while heard.count(b"working") < 2 and process.poll() is None:
        heard += process.stdout.read1()
        time.sleep(0.01)
    process.kill()
    heard += process.communicate(timeout=30)[0]  # The pipe closes only when the workers have gone too.
    assert heard.count(b"started") == 1
    assert heard.count(b"working") == 2


def test_no_jobs_at_all_is_refused():
    with pytest.raises(InputError, match="1 or more"):
        Workers(0)
