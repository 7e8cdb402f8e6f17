"""Real `weft serve` daemons on loopback, and a relay that delays and cuts what passes through it."""

import asyncio
import contextlib
import os
import random
import re
import signal
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

WEFT = Path(os.environ.get("OCL_ICD_VENDORS", Path(__file__).parents[2] / "build/icd")).resolve().parent / "bin/weft"


def weft(*arguments, **settings):
    """Runs the command with added environment variables."""
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    command = [WEFT, *map(str, arguments)]
    return subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60
    )


def make_key(path):
    assert weft("keygen", path).returncode == 0
    return path


def wait_until(condition, what, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.01)
    return result


def is_running(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def suspend(process):
    """Returns once every thread of this child has stopped."""
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)


class Server:
    """A daemon on a free port, for a `with` block. `prefix` goes before its command, such as `nsenter ...`."""

    def __init__(self, key, *options, listen="127.0.0.1:0", prefix=(), **settings):
        self.key = key
        self._log = tempfile.NamedTemporaryFile(prefix="weft-server-")  # noqa: SIM115
        environment = os.environ | {"WEFT_DEVICES": "cpu", "WEFT_KEY_FILE": str(key)}
        environment |= {name: str(value) for name, value in settings.items()}
        command = [*prefix, WEFT, "serve", *(("--listen", listen) if listen else ()), *map(str, options)]
        with open(self._log.name, "ab") as log:
            self.process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            self.address, port = self.await_log(r"listening on (\S+:(\d+))").groups()
        except BaseException:
            self.stop()
            raise
        self.port = int(port)
        self.device = f"remote:{self.address}"

    @property
    def log(self):
        return Path(self._log.name).read_text(errors="replace")

    def await_log(self, pattern):
        def found():
            has_ended = self.process.poll() is not None
            match = re.search(pattern, self.log)
            assert match or not has_ended, f"the server has ended:\n{self.log}"
            return match

        return wait_until(found, f"'{pattern}' in the server's log")

    def workers(self):
        """The ids of the worker processes that still run."""
        return [worker for worker in map(int, re.findall(r", worker (\d+)", self.log)) if is_running(worker)]

    def connections(self):
        """Each end of each open IPv4 connection, as (whether it is the server's, bytes in transit, bytes unread)."""
        port, established = f":{self.port:04X}", "01"
        rows = (line.split()[1:5] for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
        return [
            (here.endswith(port), *(int(count, 16) for count in queues.split(":")))
            for here, there, state, queues in rows
            if state == established and (here.endswith(port) or there.endswith(port))
        ]

    def bytes_on_their_way(self):
        """What clients have sent and no worker has read."""
        return sum(unread if is_own else in_transit for is_own, in_transit, unread in self.connections())

    def status(self):
        return weft("status", self.address, WEFT_KEY_FILE=self.key).stdout

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self._log.close()


class Relay:
    """Passes connections on to a server's port, for a `with` block.

    `delay` is in seconds, each way. While `longest_life` is set, each connection is cut after a seeded random number of
    bytes below it; keep that well above a TLS record's 16 KiB. While `refuses` is set, connections are closed at once;
    while `is_mute` is, bytes vanish. `carried` counts the bytes of both directions.
    """

    def __init__(self, server, delay=0.0, longest_life=None, seed=0):
        self.delay, self.longest_life = delay, longest_life
        self.refuses = self.is_mute = False
        self.carried = self.connections = self.cuts = 0
        self._server_port = server.port
        self._random = random.Random(seed)
        self._writers = set()
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.port = self._socket.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.device = f"remote:{self.address}"
        started = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=(self._serve(started),), daemon=True)
        self._thread.start()
        started.wait()

    async def _serve(self, started):
        self._loop, self._stopped = asyncio.get_running_loop(), asyncio.Event()
        async with await asyncio.start_server(self._connect, sock=self._socket, limit=1 << 20):
            started.set()
            await self._stopped.wait()
            self._abort(self._writers)

    @staticmethod
    def _abort(writers):
        for writer in list(writers):
            writer.transport.abort()

    async def _connect(self, near_reader, near_writer):
        writers = {near_writer}
        self.connections += 1
        with contextlib.suppress(OSError, asyncio.CancelledError):
            if not self.refuses:
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._server_port, limit=1 << 20)
                writers.add(far_writer)
                for writer in writers:
                    writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._writers |= writers
                life = {"share": self._random.random(), "used": 0, "is_over": False}
                await asyncio.gather(
                    self._carry(near_reader, far_writer, life), self._carry(far_reader, near_writer, life)
                )
        self._writers -= writers
        self._abort(writers)

    def _pass(self, writer, data):
        """None closes the connection, after what came before."""
        if not writer.is_closing():
            writer.close() if data is None else writer.write(data)

    async def _carry(self, reader, writer, life):
        def later(data):
            self._loop.call_later(self.delay, self._pass, writer, data) if self.delay else self._pass(writer, data)

        with contextlib.suppress(OSError):
            while not life["is_over"] and (data := await reader.read(1 << 18)) and not life["is_over"]:
                if self.longest_life:
                    left = max(int(life["share"] * self.longest_life) - life["used"], 0)
                    life["is_over"], data = len(data) >= left, data[:left]
                    life["used"] += len(data)
                    self.cuts += life["is_over"]
                if not self.is_mute:
                    self.carried += len(data)
                    later(data)
                await writer.drain()
        later(None)
        await asyncio.sleep(self.delay)
        with contextlib.suppress(OSError):
            await writer.wait_closed()

    def cut(self):
        """Resets all connections now."""

        async def abort():
            self._abort(self._writers)

        asyncio.run_coroutine_threadsafe(abort(), self._loop).result()
        self.cuts += 1

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stopped.set)
        self._thread.join()
