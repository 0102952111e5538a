# SPDX-License-Identifier: MIT
"""The exporter as a server: its protocol, its command line, and what bad peers cannot do to it."""

import contextlib
import gzip
import http.client
import os
import re
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.harness import wait_until
from tests.host.exporter_process import daemon_fixture, start_exporter_fixture  # noqa: F401
from tests.scraping import OPENMETRICS, TIMEOUT, Scrape, check_metrics, scrape

MAX_CONNECTIONS = 256
# So that the resident size is what the exporter holds, and not what the sanitizer does.
NO_QUARANTINE = {"ASAN_OPTIONS": "quarantine_size_mb=0"}


@pytest.fixture
def connect():
    """Opens a connection, sends something, and keeps it open until the test ends."""
    with contextlib.ExitStack() as stack:

        def open_one(exporter, data=b""):
            client = stack.enter_context(socket.socket())
            client.settimeout(TIMEOUT)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.connect(("127.0.0.1", exporter.port))
            with contextlib.suppress(ConnectionError):
                client.sendall(data)
            return client

        yield open_one


@pytest.fixture
def stall(daemon):
    """The daemon hangs in Read until this event is set."""
    release = threading.Event()

    def hang(_parameters):
        release.wait(TIMEOUT)

    daemon.handlers["Read"] = hang
    yield release
    release.set()


def get(path):
    return f"GET {path} HTTP/1.1\r\nHost: test\r\n\r\n".encode()


def response_on(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    return response


def descriptors(exporter):
    return len(os.listdir(f"/proc/{exporter.process.pid}/fd"))


def peak_megabytes(exporter):
    status = Path(f"/proc/{exporter.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def test_negotiation(daemon, start_exporter):
    for i in range(300):
        daemon.add_cgroup(f"/{os.urandom(400).hex()}", {"cycles": i})
    exporter = start_exporter()

    plain = exporter.fetch()
    assert plain.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
    assert plain.headers["Vary"] == "Accept, Accept-Encoding"
    assert "Content-Encoding" not in plain.headers
    assert b"# EOF" not in plain.data

    accept = f"text/plain;q=0.5,{OPENMETRICS};version=1.0.0"
    packed = exporter.fetch(headers={"Accept": accept, "Accept-Encoding": "br, gzip"})
    assert packed.headers["Content-Type"] == f"{OPENMETRICS}; version=1.0.0; charset=utf-8"
    assert packed.headers["Content-Encoding"] == "gzip"
    assert len(packed.data) < len(plain.data) / 5
    unpacked = gzip.decompress(packed.data)
    assert unpacked.endswith(b"\n# EOF\n")
    assert re.findall(rb"cgperf_events_total\{.*", unpacked) == re.findall(
        rb"cgperf_events_total\{.*", plain.data
    )


def test_header_spread_over_lines(start_exporter, connect):
    request = get("/metrics")[:-2] + f"accept: image/png\r\nAccept: {OPENMETRICS}\r\n\r\n".encode()
    assert response_on(connect(start_exporter(), request)).read().endswith(b"# EOF\n")


def test_pages_on_one_connection(start_exporter):
    exporter = start_exporter("--web.telemetry-path=/x/counters")
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", exporter.port)) as connection:

        def ask(method, path):
            connection.request(method, path)
            response = connection.getresponse()
            assert not response.will_close
            return response.status, response.read(), response.headers

        status, page, headers = ask("GET", "/")
        assert (status, headers.get_content_type()) == (200, "text/html")
        assert b'href="./x/counters"' in page

        status, nothing, headers = ask("HEAD", "/x/counters")
        assert (status, nothing) == (200, b"")
        assert int(headers["Content-Length"]) == len(ask("GET", "/x/counters")[1])

        assert ask("GET", "/metrics")[0] == 404
        assert ask("GET", "/-/healthy")[:2] == (200, b"OK\n")

    refusal = exporter.fetch("/x/counters", method="POST")
    assert (refusal.status, refusal.headers["Allow"]) == (405, "GET, HEAD")


def test_ipv6_beside_ipv4(start_exporter):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("the loopback has no IPv6 address")
    exporter = start_exporter(listen=["127.0.0.1:0", "[::1]:0"])
    assert exporter.scrape().value("cgperf_up") == 1
    assert scrape(exporter.ports[1], host="::1").value("cgperf_up") == 1


def test_socket_activation_and_notification(start_exporter, tmp_path_factory):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname(), TIMEOUT) as early,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager,
    ):
        early.sendall(get("/metrics"))
        manager.bind(str(tmp_path_factory.mktemp("n") / "notify"))
        manager.settimeout(TIMEOUT)
        exporter = start_exporter(
            listen=[],
            prefix=["sh", "-c", 'LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&0 </dev/null', "sh"],
            env={"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "1000000"},
            stdin=listener,
        )
        assert b"\ncgperf_up 1\n" in response_on(early).read()
        assert exporter.ports == [listener.getsockname()[1]]
        assert {manager.recv(100) for _ in range(3)} == {b"READY=1", b"WATCHDOG=1"}


@pytest.mark.parametrize(
    ("argument", "complaint"),
    [
        ("--web.listen-address=9958", "no port"),
        ("--web.listen-address=[::1]", "no port"),
        ("--web.listen-address=::1:9958", "in brackets"),
        ("--web.listen-address=http://localhost:9958", "neither a name"),
        ("--web.listen-address=localhost:65536", "from 0 to 65535"),
        ("--web.listen-address=localhost:", "from 0 to 65535"),
        ("--web.telemetry-path=metrics", "start it with a slash"),
        ("--web.telemetry-path=/<b>", "only letters"),
        ("--cgroup.include=(", "grep -E"),
        ("--cgroup.exclude=", "it is empty"),
        (r"--event.include=r\d+", "write [0-9]"),
        ("--timeout=nan", "number of seconds"),
        ("--socket", "needs a value"),
        ("--verbose", "unknown argument '--verbose'"),
        ("stray", "unknown argument 'stray'"),
    ],
)
def test_wrong_usage(build_dir, daemon, argument, complaint):
    argv = [build_dir / "exporter/cgperf-exporter", f"--socket={daemon.path}", argument]
    result = subprocess.run(argv, capture_output=True, text=True, timeout=TIMEOUT, check=False)
    [line] = result.stderr.splitlines()
    assert complaint in line
    assert result.returncode == 2


def test_port_in_use(build_dir, daemon, start_exporter):
    argv = [build_dir / "exporter/cgperf-exporter", f"--socket={daemon.path}"]
    argv += ["--web.listen-address", f"127.0.0.1:{start_exporter().port}"]
    result = subprocess.run(argv, capture_output=True, text=True, timeout=TIMEOUT, check=False)
    [line] = result.stderr.splitlines()
    assert "Address already in use; choose another --web.listen-address" in line
    assert result.returncode == 1


def test_daemon_down_and_back(daemon, start_exporter, debian_program, tmp_path):
    daemon.stop()
    exporter = start_exporter("--socket", daemon.path, env={"CGPERF_SOCKET": str(tmp_path / "no")})

    response = exporter.fetch()
    assert response.status == 200
    check_metrics(debian_program("promtool", "prometheus"), response.data)
    down = exporter.scrape()
    assert down.value("cgperf_up") == 0
    assert not down.select()
    assert not down.select("cgperf_read_errors_total")
    assert len([line for line in exporter.log.splitlines() if daemon.path in line]) == 1

    daemon.start()
    assert exporter.scrape().value("cgperf_up") == 1


@pytest.mark.parametrize("method", ["Read", "Status"])
def test_daemon_breaks_off(daemon, start_exporter, method):
    daemon.handlers[method] = lambda _: b'{"parameters": {"time_ns": 1, "cgroups": [{"id'
    scrape = start_exporter().scrape()
    assert scrape.value("cgperf_up") == 0
    assert not scrape.select()


def test_daemon_hangs(daemon, start_exporter, stall, connect):
    assert start_exporter("--timeout=0.1").scrape().value("cgperf_up") == 0

    exporter = start_exporter("--timeout=3600")
    patient = connect(exporter, get("/metrics"))
    assert exporter.fetch("/-/healthy").status == 200
    hurried = exporter.fetch(headers={"X-Prometheus-Scrape-Timeout-Seconds": "0.1"})
    assert Scrape(hurried.data.decode()).value("cgperf_up") == 0
    assert "did not answer in time" in exporter.log

    stall.set()
    assert b"\ncgperf_up 1\n" in response_on(patient).read()


def test_stops_while_the_daemon_hangs(daemon, start_exporter, stall, connect):
    exporter = start_exporter("--timeout=3600")
    connect(exporter, get("/metrics"))
    wait_until(lambda: daemon.parameters_of("Read"))
    exporter.stop()


def test_scrapes_that_wait_together_share_a_fresh_reading(daemon, start_exporter, stall, connect):
    daemon.step = 1
    daemon.root.rates = {"cycles": 1, "instructions": 10}
    exporter = start_exporter("--timeout=3600")

    first = connect(exporter, get("/metrics?event=cycles"))
    wait_until(lambda: daemon.parameters_of("Read"))
    later = [connect(exporter, get(f"/metrics?event={e}")) for e in ["cycles", "instructions"] * 10]
    assert exporter.fetch("/-/healthy").status == 200
    stall.set()

    values = [Scrape(response_on(client).read().decode()).value() for client in [first, *later]]
    assert values == [1] + [2, 20] * 10
    assert len(daemon.parameters_of("Read")) == 2


def test_more_scrapes_at_once_than_connections(daemon, start_exporter, stall, connect):
    exporter = start_exporter("--timeout=3600")
    exporter.process.send_signal(signal.SIGSTOP)
    clients = [connect(exporter, get("/metrics?event=x")) for _ in range(MAX_CONNECTIONS + 40)]
    exporter.process.send_signal(signal.SIGCONT)
    wait_until(lambda: descriptors(exporter) > MAX_CONNECTIONS)

    stall.set()
    for client in clients:
        assert b"\ncgperf_up 1\n" in response_on(client).read()


@pytest.mark.parametrize("sent", [b"", b"GET /metrics HTTP/1.1\r\nHo"], ids=["idle", "half"])
def test_held_connections_do_not_block_a_scrape(start_exporter, connect, sent):
    exporter = start_exporter(env=NO_QUARANTINE)
    held = [connect(exporter, sent) for _ in range(700)]

    scrape = exporter.scrape()
    assert scrape.value("cgperf_up") == 1
    assert scrape.value("cgperf_exporter_connections") == MAX_CONNECTIONS
    assert scrape.value("cgperf_exporter_dropped_connections_total") == 701 - MAX_CONNECTIONS
    assert descriptors(exporter) < MAX_CONNECTIONS + 20

    with contextlib.suppress(ConnectionResetError):
        assert held[0].recv(1) == b""
    held[-1].sendall(get("/metrics")[len(sent) :])
    assert response_on(held[-1]).status == 200


def test_few_descriptors_do_not_block_a_scrape(start_exporter, connect):
    exporter = start_exporter(prefix=["sh", "-c", 'ulimit -n 64 && exec "$@"', "sh"])
    for _ in range(100):
        connect(exporter)
    assert exporter.scrape().value("cgperf_up") == 1


def test_clients_that_never_read_hold_bounded_memory(daemon, start_exporter, connect, figure):
    for i in range(160):
        daemon.add_cgroup(f"/{i:04000}")
    exporter = start_exporter("--timeout=3600", env=NO_QUARANTINE)
    size = len(exporter.fetch().data)
    assert size > 3_800_000
    before = peak_megabytes(exporter)

    # No two are alike, so they cannot share a response: 380 MB in all.
    stuck = [connect(exporter, get(f"/metrics?cgroup=/&cgroup={i}")) for i in range(100)]
    response = exporter.fetch()
    assert len(response.data) == pytest.approx(size, abs=10)

    figure("growth", f"{peak_megabytes(exporter) - before:.0f} MiB")
    assert peak_megabytes(exporter) - before < 64
    # A response that was cut off cannot pass for a whole one.
    with pytest.raises((ConnectionError, http.client.IncompleteRead)):
        response_on(stuck[0]).read()


def test_two_huge_scrapes_leave_each_other_alone(daemon, start_exporter, connect):
    for i in range(250):
        daemon.add_cgroup(f"/{i:04000}")
    exporter = start_exporter("--timeout=3600", "--event.raw", "--cadvisor-compat")

    first = response_on(connect(exporter, get("/metrics")))
    assert len(exporter.fetch().data) > 32 * 2**20
    assert exporter.scrape("?event=x").value("cgperf_exporter_dropped_connections_total") == 0
    first.close()


@pytest.mark.slow
def test_silent_connection_is_closed(start_exporter, connect):
    assert connect(start_exporter(), b"GET /metr").recv(1) == b""


def test_concurrent_scrapes_are_all_whole(daemon, start_exporter):
    for i in range(50):
        daemon.add_cgroup(f"/{i:02000}")
    exporter = start_exporter("--timeout=3600")
    with ThreadPoolExecutor(8) as pool:
        bodies = list(pool.map(lambda _: exporter.fetch().data, range(40)))
    assert {body.count(b"\ncgperf_events_total{") for body in bodies} == {51 * 6}


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (get("/" + "x" * 40_000), 414),
        (get("/metrics")[:-2] + b"A: b\r\n" * 10_000, 431),
        (get("/metrics")[:-2] + b"Content-Length: 1000000000000\r\n\r\n", 413),
        (get("/metrics")[:-2] + b"Transfer-Encoding: chunked\r\n\r\n", 413),
    ],
    ids=["url", "headers", "body", "chunks"],
)
def test_oversized_request_is_refused(start_exporter, connect, data, status):
    exporter = start_exporter()
    client = connect(exporter, data)
    assert response_on(client).status == status
    with pytest.raises(ConnectionError):
        for _ in range(1000):
            client.sendall(bytes(65536))
    assert exporter.scrape().value("cgperf_up") == 1
