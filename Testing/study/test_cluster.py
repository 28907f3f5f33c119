"""The same work on a Dask cluster on this machine's loopback address."""

import os
import signal
import socket

import pytest
from distributed import Client, LocalCluster

import robustrad
from robustrad.errors import InputError
from robustrad.runtime import pools
from robustrad.runtime.workers import DIED, Workers
from robustrad.study.progress import reporting_to
from robustrad.study.synthetic import write_cohort
from support.studies import FEW_FEATURES


@pytest.fixture(scope="module")
def scheduler():
    with LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        dashboard_address=None,
        scheduler_kwargs={"allowed_failures": 0, "dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    ) as cluster:
        yield cluster.scheduler_address


def test_items_reach_the_function_as_they_were_given(scheduler):
    items = [(len, "looks like a task"), {"a": [1, (2, 3)]}, "text"]
    assert Workers(scheduler=scheduler).map(repr, items, "Showing") == list(map(repr, items))


def test_an_item_that_kills_every_worker_it_meets_costs_only_itself(scheduler):
    results = Workers(scheduler=scheduler).map(
        lambda number: os._exit(9) if number == 9 else number, range(12), "Counting"
    )
    assert results == [*range(9), DIED, 10, 11]


def test_an_address_where_no_scheduler_listens_is_refused(monkeypatch):
    monkeypatch.setattr(pools, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent, pytest.raises(InputError, match="No Dask scheduler answers"):
        silent.bind(("127.0.0.1", 0))
        Workers(scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}").map(abs, [1], "Counting")


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), patients=24)


def files_of_study(cohort, output, **workers):
    model = {"folds": 3, "repeats": 2, "bootstraps": 100}
    results = robustrad.run(cohort, output, params=FEW_FEATURES, model=model, **workers)
    return {path.name: path.read_bytes() for path in results.written if path.suffix in (".csv", ".json")}


def test_one_worker_two_workers_and_a_cluster_that_loses_one_write_the_same_tables(cohort, scheduler, tmp_path):
    killed = []

    def kill_a_worker(description, done, total):
        if done == 5 and not killed:
            with Client(scheduler, set_as_default=False) as client:
                killed.append(min(client.run(os.getpid).values()))
            os.kill(killed[0], signal.SIGKILL)

    alone = files_of_study(cohort, tmp_path / "one", jobs=1)
    assert {"features.csv", "predictions.csv", "metrics.json"} <= alone.keys()
    assert files_of_study(cohort, tmp_path / "two", jobs=2) == alone
    with reporting_to(kill_a_worker):
        assert files_of_study(cohort, tmp_path / "cluster", scheduler=scheduler) == alone
    assert killed
