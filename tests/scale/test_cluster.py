"""A real scheduler and two worker processes, on loopback."""

import os
import pickle
import platform
import signal
import socket
import subprocess
import sys
import threading
from contextlib import nullcontext

import needs
import numpy as np
import pytest
from sklearn.base import clone
from strategies import waves

import echomote as em
from echomote.cli import main
from echomote.model.file import model_id

X, y = waves(300)


@pytest.fixture(scope="module", autouse=True)
def _no_profiling():
    """Dask's sampling threads slow a busy machine down."""
    quiet = {"distributed.worker.profile.enabled": False, "distributed.admin.system-monitor.interval": "60s"}
    needs.package("distributed")
    with needs.package("dask").config.set(quiet):
        yield


def local_cluster(workers):
    return needs.package("distributed").LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=60
    )


@pytest.fixture(scope="module")
def client():
    with (
        local_cluster(2) as cluster,
        needs.package("distributed").Client(cluster, set_as_default=False) as client,
    ):
        yield client


def tasks_done(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def held(client):
    names = client.run(lambda dask_worker: list(dask_worker.plugins))
    return [name for each in names.values() for name in each if name.startswith("echomote")]


def search(**settings):
    return em.ESNSearch(em.ESNClassifier(units=32), n_trials=16, round_size=8, **settings)


def test_trials_run_on_both_workers_and_change_nothing(client):
    before = tasks_done(client)
    spread, here = search(scheduler=client).fit(X, y), search().fit(X, y)
    assert all(count > before[worker] for worker, count in tasks_done(client).items())
    assert spread.trials_ == here.trials_
    assert model_id(spread.best_estimator_.model_) == model_id(here.best_estimator_.model_)
    assert not held(client)


def test_runs_of_selection_go_to_the_workers_and_change_nothing(client):
    options = {"n_trials": 2, "cv": 2, "target": "esp32", "max_cycles": 5000}
    before = sum(tasks_done(client).values())
    spread, here = (em.ESNSearch(scheduler=each, **options).fit(X[:30], y[:30]) for each in (client, None))
    assert sum(tasks_done(client).values()) >= before + 2 and spread.best_estimator_.chosen_rings
    assert spread.trials_ == here.trials_
    assert model_id(spread.best_estimator_.model_) == model_id(here.best_estimator_.model_)


def test_the_data_is_sent_once_however_many_trials_there_are(client, monkeypatch):
    sent, submit, register = [], client.submit, client.register_plugin
    monkeypatch.setattr(
        client, "submit", lambda *a, **k: (sent.append(len(pickle.dumps(a))), submit(*a, **k))[1]
    )
    monkeypatch.setattr(
        client, "register_plugin", lambda p, **k: (sent.append(len(p.pickled)), register(p, **k))
    )
    search(scheduler=client).fit(X, y)
    assert len(sent) > 16
    assert 1 < sum(sent) / sum(4 * recording.size for recording in X) < 2.5  # the sample, and its subset


@pytest.mark.usefixtures("small_batches")
def test_one_fit_is_spread_by_batches(client, folder, monkeypatch):
    before = sum(tasks_done(client).values())
    classifier = em.ESNClassifier(units=32, precision="int")
    assert model_id(clone(classifier).set_params(scheduler=client).fit(X, y).model_) == model_id(
        classifier.fit(X, y).model_
    )
    assert sum(tasks_done(client).values()) == before + 6

    monkeypatch.chdir(folder.parent)  # the workers are elsewhere
    lazy = em.read(folder.name, lazy=True)
    spread = clone(classifier).set_params(scheduler=client.scheduler.address).fit(lazy.X, lazy.y)
    assert model_id(spread.model_) == model_id(classifier.fit(lazy.X, lazy.y).model_)
    assert sum(tasks_done(client).values()) == before + 10


def test_a_regressor_spreads_its_series_and_its_trials(client, monkeypatch):
    monkeypatch.setattr("echomote.training.regress.batches.MANY_ROWS", 1000)
    series, before = np.split(em.mackey_glass(3000), 6), sum(tasks_done(client).values())
    here, spread = (
        em.ESNRegressor(units=16, alpha=1e-3, scheduler=each).fit(series) for each in (None, client)
    )
    assert sum(tasks_done(client).values()) > before + 1
    for regressor in (here, spread):
        regressor.partial_fit(series[0])  # it goes on from the end of the last series
    np.testing.assert_allclose(spread.predict(series[1]), here.predict(series[1]), atol=1e-5)
    here, spread = (
        em.ESNSearch(em.ESNRegressor(units=16), n_trials=4, scheduler=each).fit(series[0])
        for each in (None, client)
    )
    assert spread.trials_ == here.trials_


def test_train_takes_a_scheduler(client, folder, tmp_path):
    command, before = ["train", str(folder), "--trials", "6", "--units", "16", "-o"], tasks_done(client)
    assert main([*command, str(tmp_path / "here")]) == 0
    assert main([*command, str(tmp_path / "there"), "--scheduler", client.scheduler.address]) == 0
    assert tasks_done(client) != before
    assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()


def test_a_workers_error_arrives_as_it_is(client):
    with pytest.raises(em.InputError, match="washout"):
        search(scheduler=client, space={"washout": 500}).fit(X, y)
    assert not held(client)


def test_an_estimator_with_a_client_is_cloned_pickled_and_saved(client, tmp_path):
    classifier = em.ESNClassifier(units=8, scheduler=client).fit(X, y)
    assert clone(em.ESNSearch(classifier, scheduler=client)).estimator.scheduler is client
    assert pickle.loads(pickle.dumps(classifier)).scheduler == client.scheduler.address
    em.save(classifier, tmp_path / "m.mote")
    assert em.load(tmp_path / "m.mote").scheduler is None and classifier.scheduler is client


def test_the_data_of_a_client_that_vanished_is_cleared_away(client):
    from echomote.compute.cluster import Shared

    client.register_plugin(Shared(pickle.dumps(X), nullcontext), name="echomote Client-gone 1")
    assert held(client)
    search(scheduler=client).fit(X[:30], y[:30])
    assert not held(client)


def test_a_killed_worker_loses_nothing(client, monkeypatch):
    """Its process is stopped first, so that it is sure to hold jobs when it dies."""
    (address, victim), submit, calls = next(iter(client.run(os.getpid).items())), client.submit, []

    def submit_then_kill(*job, **options):
        calls.append(job)
        if len(calls) == 9:
            os.kill(victim, signal.SIGSTOP)
            threading.Timer(1, os.kill, (victim, signal.SIGKILL)).start()
            options |= {"workers": [address], "allow_other_workers": True}
        return submit(*job, **options)

    monkeypatch.setattr(client, "submit", submit_then_kill)
    assert search(scheduler=client).fit(X, y).trials_ == search().fit(X, y).trials_
    assert address not in client.nthreads()


def test_an_unreachable_scheduler_is_an_error(folder, tmp_path, capsys, monkeypatch):
    needs.package("distributed")
    monkeypatch.setattr("echomote.compute.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert main(["train", str(folder), "-o", str(tmp_path / "m.mote"), "--scheduler", address]) == 2
    assert f"no Dask scheduler answered at {address}" in capsys.readouterr().err
    with pytest.raises(em.InputError, match="HOST:PORT"):
        search(scheduler="127.0.0.1").fit(X, y)


def test_a_scheduler_without_workers_or_that_goes_away_is_an_error(monkeypatch):
    with local_cluster(0) as cluster:
        monkeypatch.setattr("echomote.compute.cluster.WORKERLESS_SECONDS", 0.3)
        with pytest.raises(em.ToolError, match="no worker"):
            search(scheduler=cluster.scheduler_address).fit(X, y)
        monkeypatch.setattr("echomote.compute.cluster.WORKERLESS_SECONDS", 600)
        monkeypatch.setattr("echomote.compute.cluster.CONNECT_SECONDS", 2)
        closing = threading.Timer(1.5, cluster.close)
        closing.start()
        with pytest.raises(em.ToolError, match=r"lost the Dask scheduler|no Dask scheduler"):
            search(scheduler=cluster.scheduler_address).fit(X, y)
        closing.join()


COUNTED_FAULTS = """
import resource
from echomote.compute.allocator import reusing_memory

def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(50):
        b"x" * 1_000_000
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)

with reusing_memory():
    faults()
faults()
"""


def test_a_worker_reuses_freed_memory_only_during_a_job():
    needs.unless(platform.libc_ver()[0] == "glibc", "only glibc has these settings")
    like_a_worker = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    like_a_worker["MALLOC_TRIM_THRESHOLD_"] = "65536"
    during, after = subprocess.check_output([sys.executable, "-c", COUNTED_FAULTS], env=like_a_worker).split()
    assert 10 * int(during) < int(after)
