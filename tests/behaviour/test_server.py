"""`weft keygen`, `serve` and `status`: keys, limits, logs, and what faults do to a client."""

import contextlib
import os
import re
import shutil
import signal
import socket
import ssl
import struct
import subprocess
import threading
import time
from pathlib import Path

import pytest
from counting_client import Client
from servers import WEFT, Relay, Server, is_running, make_key, suspend, wait_until, weft

STORED_KEY = Path(__file__).parent / "keys/version_1"
LINE = STORED_KEY.read_text().splitlines()[-1]


@pytest.fixture
def key(tmp_path):
    return make_key(tmp_path / "key")


@pytest.fixture
def server(key):
    with Server(key) as server:
        yield server


@pytest.fixture(scope="module")
def server_of_stored_key(tmp_path_factory):
    key = Path(shutil.copy(STORED_KEY, tmp_path_factory.mktemp("stored")))
    key.chmod(0o600)
    with Server(key) as server:
        yield server


def write_key(path, text, mode=0o600):
    path.write_bytes(text.encode())
    path.chmod(mode)
    return path


def fails_with(result, *words, status=1):
    assert result.returncode == status, result
    assert len(result.stderr.splitlines()) == 1, result.stderr
    for word in words:
        assert str(word) in result.stderr


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=30)


@contextlib.contextmanager
def mock_server(answer, tls=None):
    """Gives one connection this answer to its preamble, and then maybe a handshake."""

    def serve():
        with listener.accept()[0] as connection, contextlib.suppress(OSError):
            connection.recv(32)
            connection.sendall(answer)
            if tls:
                tls.wrap_socket(connection, server_side=True).close()
            while connection.recv(1000):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        thread.join()


def test_keygen_makes_a_private_new_key_and_replaces_none(tmp_path):
    assert weft("keygen", HOME=tmp_path, WEFT_KEY_FILE="").returncode == 0
    default, other = tmp_path / ".config/weft/key", make_key(tmp_path / "a folder/clé")
    assert default.stat().st_mode & 0o777 == other.stat().st_mode & 0o777 == 0o600
    before = default.read_text()
    assert re.search(r"^weft-key-1 [0-9a-f]{64}$", before, re.MULTILINE)
    assert before != other.read_text()
    fails_with(weft("keygen", default), "exists")
    assert default.read_text() == before


@pytest.mark.parametrize(
    "text",
    [
        LINE,
        f"\ufeff{LINE}\r\n",
        f"# clé\r\n\r\n  {LINE}\t# Ada\r\n\r\n",
        f"# old\r{LINE}\r",
        LINE[:11] + LINE[11:].upper(),
    ],
)
def test_a_key_is_read_as_people_save_it(server_of_stored_key, tmp_path, text):
    key = write_key(tmp_path / "my key", text, 0o400)
    assert weft("status", server_of_stored_key.address, WEFT_KEY_FILE=key).returncode == 0


@pytest.mark.parametrize(
    ("text", "mode", "cause"),
    [
        (LINE, 0o640, "other users"),
        (LINE, 0o604, "other users"),
        ("", 0o600, "not a key"),
        (LINE[:-1], 0o600, "63 digits"),
        (LINE[:-1] + "g", 0o600, "hexadecimal"),
        (LINE.replace("key-1", "key-2"), 0o600, "format"),
        (f"{LINE}\n{LINE}", 0o600, "one key"),
        pytest.param(LINE + "\n" * 20000, 0o600, "over", id="long"),
    ],
)
def test_both_ends_refuse_a_bad_key_file(server_of_stored_key, tmp_path, text, mode, cause):
    key = write_key(tmp_path / "key", text, mode)
    fails_with(weft("status", server_of_stored_key.address, WEFT_KEY_FILE=key), key, cause)
    fails_with(weft("serve", "--listen", "127.0.0.1:0", WEFT_KEY_FILE=key), key, cause)


def test_a_wrong_key_gets_one_line_and_no_worker(server, tmp_path):
    other = make_key(tmp_path / "other")
    fails_with(weft("status", server.address, WEFT_KEY_FILE=other), server.address, "key")
    listing = weft("devices", WEFT_DEVICES=f"{server.device},cpu", WEFT_KEY_FILE=other)
    assert re.fullmatch(rf"weft: .*{server.address}.*key.*\n", listing.stderr)
    assert len(listing.stdout.splitlines()) == 1
    server.await_log(r"(?s)(refused 127\.0\.0\.1:\d+: the key is not.*){2}")
    assert "worker" not in server.log


def test_one_key_of_a_folder_can_be_withdrawn(tmp_path):
    ada, bob = (make_key(tmp_path / "keys" / name) for name in ("ada", "bob"))
    write_key(tmp_path / "keys/README", "Keys.")
    kept = shutil.copy(bob, tmp_path)
    shutil.copy(bob, tmp_path / "keys/bob~")
    with (
        Server(ada, "--keys", tmp_path / "keys") as server,
        Client(server.device, ada) as first,
        Client(server.device, kept) as second,
    ):
        assert (first.count(), second.count()) == ("right", "right")
        assert "README: it is not a key" in server.log
        assert "with key ada" in server.log and "with key bob" in server.log
        bob.unlink()
        fails_with(weft("status", server.address, WEFT_KEY_FILE=kept), "key")
        server.process.send_signal(signal.SIGHUP)
        server.await_log("dropped: the key was withdrawn")
        assert (first.count(), second.count()) == ("right", "error")
        assert weft("status", server.address, WEFT_KEY_FILE=make_key(tmp_path / "keys/new")).returncode == 0


def test_a_folder_that_others_can_write_is_refused(tmp_path):
    make_key(tmp_path / "keys/ada").parent.chmod(0o777)
    fails_with(weft("serve", "--listen", "127.0.0.1:0", "--keys", tmp_path / "keys"), "other users")


def test_ipv6_is_served(key):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    with Server(key, "--listen", "127.0.0.1:0", listen="[::1]:0") as server, Client(server.device, key) as client:
        assert client.count() == "right"
        assert "from [::1]:" in weft("status", f"127.0.0.1:{server.port}", WEFT_KEY_FILE=key).stdout


def test_what_cannot_be_served_is_said_in_one_line(server, key):
    fails_with(weft("serve", "--listen", server.address, WEFT_KEY_FILE=key), server.address, "in use")
    fails_with(weft("serve", "--listen", "127.0.0.1:0", WEFT_KEY_FILE=key.parent / "none"), "weft keygen")
    for words in (["--listen", "127.0.0.1:70000"], ["--listen", "[::1"], ["--max-clients", "0"], ["--worker"]):
        fails_with(weft("serve", *words, WEFT_KEY_FILE=key), status=2)


def test_a_closed_port_is_named(key):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{bound.getsockname()[1]}"
        fails_with(weft("status", address, WEFT_KEY_FILE=key), address, "refused")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [(b"WEFT\x09\0\0\0", "version 9"), (b"HTTP/1.1 400\r\n", "Weft's protocol"), (b"", "no answer")],
)
def test_a_strange_server_is_named(key, answer, cause):
    with mock_server(answer) as address:
        fails_with(weft("status", address, WEFT_KEY_FILE=key), address, cause)


def test_a_certificate_does_not_stand_in_for_the_key(key, tmp_path):
    both = tmp_path / "certificate.pem"
    options = ["-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=127.0.0.1", "-keyout", both, "-out", both]
    subprocess.run(["openssl", "req", *options], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(both)
    with mock_server(b"WEFT" + struct.pack("<III", 1, 0, 0), tls) as address:
        fails_with(weft("status", address, WEFT_KEY_FILE=key, SSL_CERT_FILE=both), address, "certificate")


def test_a_client_of_another_version_is_told_ours(server):
    with connect(server) as connection:
        connection.sendall(b"WEFT" + struct.pack("<I", 9) + bytes(24))
        assert connection.recv(16)[:8] == b"WEFT" + struct.pack("<I", 1)
    server.await_log("refused .* protocol version 9")


def test_idle_connections_neither_stay_nor_shut_a_client_out(server):
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(connect(server)) for _ in range(140)]
        assert "Devices" in server.status()
        assert all(connection.recv(1) == b"" for connection in idle)
    server.await_log("too many connections")
    server.await_log("no answer in time")
    assert not server.workers()


def test_clients_beyond_the_limit_are_refused(key):
    with Server(key, "--max-clients", 1) as server, Client(server.device, key) as client:
        assert client.count() == "right"
        assert "limit of 1 client" in weft("devices", WEFT_DEVICES=server.device, WEFT_KEY_FILE=key).stderr
        assert client.count() == "right"


@pytest.mark.parametrize(("options", "word"), [((), "encrypted"), (("--plain",), "plain")])
def test_status_shows_devices_clients_and_traffic(key, options, word):
    with Server(key, *options) as server, Client(server.device, key, WEFT_REMOTE_PLAIN=1) as client:
        assert client.count(10) == "right"
        status = server.status()
        assert weft("devices", WEFT_DEVICES="cpu").stdout in status
        assert re.search(rf"\[{client.process.pid}\] from 127.0.0.1:\d+, key key, {word},", status)
        assert re.search(r"Traffic: 1\.\d+ MiB in, 1\.\d+ MiB out", status)


def test_a_client_that_exits_takes_its_worker_along(server, key):
    with Client(server.device, key, WEFT_REMOTE_GRACE_SECONDS=3600) as client:
        assert client.count() == "right"
        assert client.finish() == ""
    server.await_log("client 1 left")
    wait_until(lambda: not server.workers(), "the worker's end")


def test_the_worker_of_a_killed_client_ends_after_the_grace_time(server, key):
    with Client(server.device, key, WEFT_REMOTE_GRACE_SECONDS=1) as client:
        assert client.count() == "right"
    server.await_log("client 1 was dropped: .* within 1 s")
    wait_until(lambda: not server.workers(), "the worker's end")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_the_end_of_the_daemon_is_an_error_and_leaves_no_worker(server, key, how):
    with Client(server.device, key) as client:
        assert client.count() == "right"
        (worker,) = server.workers()
        client.order(10**6)
        assert server.stop(how) == (0 if how == signal.SIGTERM else -how)
        assert client.answer() == "error"
        assert client.count() == "error"
        assert re.fullmatch(rf"weft: .*{server.address}: the server (was stopped|died).*\n", client.finish())
    wait_until(lambda: not is_running(worker), "the worker's end")


def test_a_daemon_that_is_killed_with_its_worker_costs_no_grace_time(server, key):
    with Client(server.device, key, WEFT_REMOTE_GRACE_SECONDS=3600) as client:
        assert client.count() == "right"
        (worker,) = server.workers()
        # Unread bytes would turn the close into a reset, which a firewall can send too.
        suspend(client.process)
        wait_until(lambda: not server.bytes_on_their_way(), "the worker to read everything")
        suspend(server.process)
        os.kill(worker, signal.SIGKILL)
        server.stop(signal.SIGKILL)
        wait_until(lambda: not server.connections(), "the close")
        client.process.send_signal(signal.SIGCONT)
        assert client.count() == "error"
        assert "the server died" in client.finish()


def test_a_client_that_is_stopped_for_a_while_keeps_its_connection(server, key):
    with Client(server.device, key, WEFT_REMOTE_GRACE_SECONDS=0) as client:
        assert client.count() == "right"
        client.process.send_signal(signal.SIGSTOP)
        time.sleep(7)
        client.process.send_signal(signal.SIGCONT)
        assert client.count() == "right"


def test_a_connection_that_goes_silent_is_replaced(server, key):
    with Relay(server) as relay, Client(relay.device, key) as client:
        assert client.count() == "right"
        relay.is_mute = True
        client.order(1)
        wait_until(lambda: relay.connections > 2, "another connection")
        relay.is_mute = False
        relay.cut()
        assert client.answer() == "right"


def test_a_first_connection_is_tried_again_after_a_cut(server, key):
    with Relay(server, longest_life=2500) as relay:
        while relay.cuts < 10:
            assert weft("status", relay.address, WEFT_KEY_FILE=key).returncode == 0


@pytest.mark.parametrize("plain", [0, 1])
def test_200_cuts_lose_and_repeat_nothing(key, plain):
    with (
        Server(key, "--plain") as server,
        Relay(server, seed=plain) as relay,
        Client(relay.device, key, WEFT_REMOTE_PLAIN=plain) as client,
    ):
        assert client.count() == "right"
        relay.longest_life = 120000
        while relay.cuts < 200:
            assert client.count() == "right"
        assert int(re.search(r"resumed (\d+) times", server.status())[1]) > 150
        assert len(server.workers()) == 1


def test_openssl_is_loaded_only_for_a_remote_device():
    loaded = subprocess.run([WEFT, "devices"], env={"LD_DEBUG": "files", "WEFT_DEVICES": "cpu"}, capture_output=True)
    assert b"libweft" in loaded.stderr
    assert b"libssl" not in loaded.stderr and b"libcrypto" not in loaded.stderr


def test_run_needs_an_allocation_or_hosts(monkeypatch):
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    fails_with(weft("run", "--", "true"), "--ssh", status=2)
    for hosts in ("", "a,,b", "-oProxyCommand=false"):
        fails_with(weft("run", f"--ssh={hosts}", "--ssh-command", "false", "--", "true"), "--ssh", status=2)
