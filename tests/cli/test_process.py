"""The command's signals and standard streams."""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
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


def test_ctrl_c_ends_the_service_in_the_middle_of_a_query(start):
    process = start("serve", "--port", "0", "--workers", "1", "--max-timeout-ms", str(HOUR_MS))
    port = int(process.stderr.readline().rpartition(b":")[2])
    children = process.children()
    spent = sum(child.cpu_times().user for child in children)
    body = json.dumps(SLOW | {"timeout_ms": HOUR_MS})
    with socket.create_connection(("127.0.0.1", port)) as client:
        head = f"POST /v1/query HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        client.sendall(f"{head}\r\n\r\n{body}".encode())
        wait_until(lambda: sum(child.cpu_times().user for child in children) > spent + 0.2)
        process.send_signal(signal.SIGINT)
        wait_until(lambda: all(map(has_ended, (process, *children))))
    assert process.communicate(timeout=PATIENCE_SECONDS) == (b"", b"")
    assert process.returncode == -signal.SIGINT


def test_the_command_takes_over_ctrl_c_before_it_imports_the_library():
    script = "import sys, symshape.cli; print(*sorted(m for m in sys.modules if 'symshape' in m))"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert loaded.split() == ["symshape", "symshape.cli", "symshape.cli.process"]


def test_the_first_process_of_a_container_handles_its_signals():
    script = (
        "import os, signal, symshape.cli, symshape.cli.app as cli; os.getpid = lambda: 1; "
        "cli.app = lambda **_: signal.raise_signal(signal.SIGINT); symshape.cli.main()"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")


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
