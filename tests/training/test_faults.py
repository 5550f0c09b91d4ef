import contextlib
import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import time

import jax
import numpy as np
import optax
import pytest

from nli_jax import InputError
from nli_jax.inference.model import load_model
from nli_jax.training.checkpoints import Checkpoints
from nli_jax.training.loop import train
from nli_jax.training.state import TrainState, build_optimizer
from tests.training.runs import changed, command


@contextlib.contextmanager
def running(arguments, log, devices=8):
    env = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices)}
    with log.open("w") as file:
        process = subprocess.Popen([sys.executable, *arguments], env=env, stdout=file, stderr=file)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def wait_until(condition, process, log):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline, log.read_text()
        time.sleep(0.002)


def weights(workdir):
    return jax.device_get(load_model(workdir).variables)


def steps(workdir):
    return sorted(int(p.name) for p in workdir.glob("checkpoints/*") if p.name.isdecimal())


def test_a_run_that_is_killed_and_interrupted_ends_on_the_same_weights(config, workdir, tmp_path):
    run, log = tmp_path / "run", tmp_path / "log"
    with running(command(config, run, checkpoint_every=3), log) as process:
        wait_until(lambda: steps(run), process, log)
        with pytest.raises(InputError, match="still going"):
            train(config, run)
        wait_until(lambda: any(run.glob("checkpoints/*-tmp*/*")), process, log)
    assert any(run.glob("checkpoints/*-tmp*")), "it was not killed inside a save"

    for number in (signal.SIGTERM, signal.SIGINT):
        before, files = steps(run)[-1], len(list(run.glob("events.*")))
        with running(command(config, run, checkpoint_every=999), log) as process:
            wait_until(lambda: f"{before}/120" in log.read_text(), process, log)  # noqa: B023
            time.sleep(0.1)
            process.send_signal(number)
            assert process.wait(300) == 128 + number
        assert before < steps(run)[-1] < 120
        assert f"Saved step {steps(run)[-1]}" in log.read_text()
        assert "Traceback" not in log.read_text()
        assert len(list(run.glob("events.*"))) == files + 1

    train(changed(config, eval_examples=0), run)
    np.testing.assert_equal(weights(run), weights(workdir))
    assert all(path.name.isdecimal() for path in run.glob("checkpoints/*"))


def test_two_hosts_give_the_result_of_one(config, workdir, tmp_path):
    shutil.copytree(workdir / "checkpoints/100", tmp_path / "checkpoints/100")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        cluster = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--num_processes=2"]
    logs = [tmp_path / f"log{host}" for host in range(2)]
    with contextlib.ExitStack() as stack:
        hosts = [
            stack.enter_context(
                running([*command(config, tmp_path), *cluster, f"--process_id={host}"], log, 4)
            )
            for host, log in enumerate(logs)
        ]
        assert [host.wait(300) for host in hosts] == [0, 0], [log.read_text() for log in logs]
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=2e-4),
        weights(tmp_path),
        weights(workdir),
    )
    two, one = (json.loads((path / "results.json").read_text()) for path in (tmp_path, workdir))
    for method, tolerance in (("do nothing", 1e-5), ("model", 2e-3)):
        assert two[method]["albedo"] == pytest.approx(one[method]["albedo"], rel=tolerance)


def test_a_loss_that_is_not_finite_reaches_no_checkpoint(config, workdir, tmp_path):
    huge = jax.tree.map(lambda x: x * 1e30, weights(workdir))
    moments = build_optimizer(config.optimizer, 1).init(huge["params"])
    Checkpoints(tmp_path, config).save(100, TrainState(huge, moments))
    with pytest.raises(InputError, match=r"the loss is not finite by step 10[12]"):
        train(changed(config, checkpoint_every=10), tmp_path)
    assert steps(tmp_path) == [100]


OPTIMIZER = optax.adam(1.0)


def state(value):
    params = {"w": np.random.default_rng(value).random(400_000, np.float32)}
    return TrainState({"params": params}, OPTIMIZER.init(params))


@pytest.fixture
def checkpoints(config, tmp_path):
    checkpoints = Checkpoints(tmp_path, changed(config, keep_checkpoints=2))
    for step in (1, 2, 3):
        checkpoints.save(step, state(step))
    assert steps(tmp_path) == [2, 3]
    return checkpoints


def assert_resumes_at(checkpoints, wanted):
    step, found = checkpoints.resume(OPTIMIZER)
    assert step == wanted
    np.testing.assert_equal(found.variables, state(wanted).variables)


@pytest.mark.parametrize("damage", ["a byte", "cut", "config", "optimizer", "emptied"])
def test_a_damaged_newest_checkpoint_is_reported_and_set_aside(
    checkpoints, tmp_path, capfd, damage
):
    newest = tmp_path / "checkpoints/3"
    largest = max(newest.glob("variables/**/d/*"), key=lambda path: path.stat().st_size)
    data = bytearray(largest.read_bytes())
    data[len(data) // 2] ^= 1
    {
        "a byte": lambda: largest.write_bytes(data),
        "cut": lambda: largest.write_bytes(data[:999]),
        "config": lambda: (newest / "config/metadata").write_text(""),
        "optimizer": lambda: shutil.rmtree(newest / "optimizer"),
        "emptied": lambda: (shutil.rmtree(newest), newest.mkdir()),
    }[damage]()
    assert_resumes_at(checkpoints, 2)
    assert "Checkpoint 3 is damaged" in capfd.readouterr().err
    checkpoints.save(3, state(3))
    assert_resumes_at(checkpoints, 3)
    assert steps(tmp_path) == [2, 3]


def test_a_run_whose_checkpoints_are_all_damaged_does_not_start_again(checkpoints, tmp_path):
    for path in tmp_path.glob("checkpoints/*/config/metadata"):
        path.unlink()
    with pytest.raises(InputError, match="every checkpoint"):
        checkpoints.resume(OPTIMIZER)
    assert steps(tmp_path) == [2, 3]


def test_a_save_with_no_room_or_bad_weights_costs_no_checkpoint(checkpoints, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        with pytest.raises(InputError, match="step 4 could not be saved"):
            checkpoints.save(4, state(4))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with pytest.raises(InputError, match="not finite"):
        checkpoints.save(4, jax.tree.map(lambda x: x * np.nan, state(4)))
    assert sorted(path.name for path in tmp_path.glob("checkpoints/*")) == ["2", "3"]
    assert_resumes_at(checkpoints, 3)
