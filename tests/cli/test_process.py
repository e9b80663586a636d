"""The command's signals and standard streams."""

import json
import os
import shlex
import signal
import subprocess
import time

import psutil
import pytest

from .test_command import COMMAND, LINE

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and a POSIX shell")

CUBES = "a**3 + b**3 != c**3"
HOUR_MS = 3_600_000
SLOW = {"op": "prove", "symbols": {name: {"min": 1} for name in "abc"}, "claim": CUBES}
PATIENCE_SECONDS = 120


def wait_until(holds):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def start():
    started = []

    def start(*arguments):
        # A job in the background starts with SIGINT ignored, which only a handler does not pass on.
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(psutil.Popen([*COMMAND, *arguments], **pipes, start_new_session=True))
        signal.signal(signal.SIGINT, previous)
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            process.kill()


def test_ctrl_c_ends_a_proof(start):
    process = start("prove", CUBES, "-s", "a,b,c=1..", "--timeout-ms", str(HOUR_MS))
    wait_until(lambda: process.cpu_times().user > 1.5)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=PATIENCE_SECONDS) == (b"", b"")
    assert process.returncode == -signal.SIGINT


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_to_batch_ends_its_workers(start, name):
    process, number = start("batch", "-j", "1", "-"), getattr(signal, name)
    process.stdin.write(f"{LINE}\n{json.dumps(SLOW | {'timeout_ms': HOUR_MS})}\n".encode())
    process.stdin.flush()
    assert b"sometimes" in process.stdout.readline()
    children = process.children()
    spent = sum(child.cpu_times().user for child in children)
    wait_until(lambda: sum(child.cpu_times().user for child in children) > spent + 0.2)
    process.send_signal(number)
    wait_until(lambda: all(map(has_ended, (process, *children))))
    assert process.communicate(timeout=PATIENCE_SECONDS) == (b"", b"")
    assert process.returncode == -number


def test_ctrl_c_at_a_terminal_while_the_workers_start(start):
    process = start("batch", "-j", "1", "-")
    wait_until(lambda: any(child.cpu_times().user > 0.1 for child in process.children()))
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=PATIENCE_SECONDS) == (b"", b"")


@pytest.mark.parametrize(
    ("arguments", "code", "error"),
    [
        ("prove '1 < 2' >&-", 2, "cannot write the output"),
        ("batch -j 1 - >&-", 2, "cannot write the output"),
        ("explain >&-", 2, "found no claim"),
        ("batch -j 1 - <&-", 2, "cannot read <stdin>"),
        ("explain <&-", 2, "cannot read <stdin>"),
        ("check - <&-", 2, "cannot read <stdin>"),
        ("prove '1 <' 2>&-", 2, ""),
        ("batch -j 1 - >/dev/null 2>&-", 0, ""),
    ],
)
def test_a_closed_stream(arguments, code, error):
    line = f"{shlex.join(COMMAND)} {arguments}"
    done = subprocess.run(line, shell=True, input=LINE, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stdout) == (code, "")
    assert error in done.stderr and done.stderr.count("\n") == bool(error)


@pytest.mark.parametrize(
    "arguments", [["prove", "1 < 2"], ["batch", "-j", "1", "-"], ["--version"]]
)
def test_a_pipe_that_nobody_reads(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        done = subprocess.run(
            [*COMMAND, *arguments], input=LINE.encode(), stdout=pipe, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_character_that_the_output_cannot_encode_is_escaped():
    done = subprocess.run(
        [*COMMAND, "prove", "größe > 0", "-s", "größe"],
        env={**os.environ, "PYTHONIOENCODING": "ascii"},
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (1, b"") and rb"gr\xf6\xdfe=0" in done.stdout
