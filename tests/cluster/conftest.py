"""A small network of namespaces: a head and two nodes on a bridge, with no route to anything else."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
from servers import make_key, wait_until


class Machine:
    """A network namespace with a host name. It lasts as long as the process that holds it, which ends with ours."""

    def __init__(self, name, address):
        self.name, self.address = name, address
        holder = ["unshare", "--net", "--uts", "sh", "-c", f"hostname {name} && echo ready && exec cat"]
        self.holder = subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline() == b"ready\n", "network namespaces need root"
        self.prefix = ["nsenter", f"--target={self.holder.pid}", "--net", "--uts"]
        self.run("ip link set lo up")

    def run(self, line):
        return subprocess.run([*self.prefix, *line.split()], check=True, capture_output=True, text=True).stdout

    @contextlib.contextmanager
    def daemon(self, *command, **options):
        with subprocess.Popen([*self.prefix, *map(str, command)], stdin=subprocess.DEVNULL, **options) as process:
            try:
                yield process
            finally:
                process.terminate()

    def await_port(self, port):
        wait_until(lambda: self.run(f"ss -Hltn sport = {port}"), f"port {port} on {self.name}")

    def processes(self):
        """The command lines of all that runs here, by process id."""
        own, found = os.readlink(f"/proc/{self.holder.pid}/ns/net"), {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(process / "ns/net") == own:
                    found[int(process.name)] = (process / "cmdline").read_text().replace("\0", " ")
        return found


class Network:
    def __init__(self):
        self.switch = Machine("switch", None)
        self.switch.run("ip link add name hub type bridge")
        self.switch.run("ip link set hub up")
        self.head, *self.nodes = (self._attach(name, n) for n, name in enumerate(("head", "left", "right"), 1))

    def _attach(self, name, number):
        machine = Machine(name, f"192.0.2.{number}")
        self.switch.run(f"ip link add name {name} type veth peer name wire netns {machine.holder.pid}")
        self.switch.run(f"ip link set {name} master hub up")
        machine.run(f"ip address add {machine.address}/24 dev wire")
        machine.run("ip link set wire up")
        return machine

    def close(self):
        for machine in (self.switch, self.head, *self.nodes):
            machine.holder.communicate()


@pytest.fixture(scope="module")
def shared_network():
    with contextlib.closing(Network()) as network:
        yield network


@pytest.fixture
def network():
    with contextlib.closing(Network()) as network:
        yield network


@pytest.fixture
def key(tmp_path):
    return make_key(tmp_path / "key")


@pytest.fixture
def counting_program():
    return [sys.executable, Path(__file__).parents[1] / "behaviour/counting_client.py", "2"]
