"""Servers on other machines, as network namespaces are, when the network between them misbehaves."""

import contextlib
import re
import signal
import subprocess
import time

import pytest
from counting_client import Client
from servers import WEFT, Server, wait_until


def serve(node, key, *options):
    return Server(key, *options, listen=f"{node.address}:0", prefix=node.prefix)


def status(machine, address, key):
    command = [*machine.prefix, WEFT, "status", address]
    return subprocess.run(command, env={"WEFT_KEY_FILE": key, "PATH": "/usr/bin"}, capture_output=True, text=True)


def test_a_server_listens_on_loopback_unless_told_otherwise(network, key):
    node = network.nodes[0]
    with Server(key, listen=None, prefix=node.prefix):
        assert status(node, "127.0.0.1", key).returncode == status(node, "::1", key).returncode == 0
        assert "refused" in status(network.head, node.address, key).stderr
    with Server(key, listen="[::]:7733", prefix=node.prefix):
        assert status(network.head, node.address, key).returncode == status(node, "::1", key).returncode == 0


def test_a_machine_without_ipv6_serves_all_the_same(network, key):
    node = network.nodes[0]
    node.run("ip address delete ::1/128 dev lo")
    with Server(key, listen=None, prefix=node.prefix):
        assert status(node, "localhost", key).returncode == 0


def test_a_host_that_does_not_answer_is_named(network, key):
    node = network.nodes[0]
    network.head.run(f"ip neighbour add {node.address} lladdr 02:00:00:00:00:01 dev wire")
    assert re.fullmatch(rf"weft: {node.address}:7733: .*timed out\n", status(network.head, node.address, key).stderr)


def test_lost_packets_change_no_result(network, key):
    node = network.nodes[0]
    for machine in (network.head, node):
        network.switch.run(f"tc qdisc add dev {machine.name} root tbf rate 40mbit burst 6k limit 12k")
    with serve(node, key) as server, Client(server.device, key, network.head.prefix) as client:
        assert client.count(20) == "right"
    assert re.search(r"dropped [1-9]", network.switch.run(f"tc -s qdisc show dev {node.name}"))


def test_a_pulled_cable_is_survived_within_the_grace_time(network, key):
    node = network.nodes[0]
    with serve(node, key) as server, Client(server.device, key, network.head.prefix) as client:
        assert client.count() == "right"
        network.switch.run(f"ip link set {node.name} nomaster")
        client.order(1)
        wait_until(lambda: "not connected" in status(node, server.address, key).stdout, "the server to notice")
        network.switch.run(f"ip link set {node.name} master hub")
        assert client.answer() == "right"
        assert "resumed 1 time" in status(node, server.address, key).stdout


def test_after_the_grace_time_both_ends_give_up(network, key):
    node = network.nodes[0]
    with (
        serve(node, key) as server,
        Client(server.device, key, network.head.prefix, WEFT_REMOTE_GRACE_SECONDS=2) as client,
    ):
        assert client.count() == "right"
        network.switch.run(f"ip link set {node.name} nomaster")
        assert client.count() == "error"
        assert re.fullmatch(rf"weft: .*{server.address}.*within 2 s.*\n", client.finish())
        wait_until(lambda: not server.workers(), "the worker's end")


def test_a_stopped_client_keeps_its_worker(network, key):
    with (
        serve(network.nodes[0], key) as server,
        Client(server.device, key, network.head.prefix, WEFT_REMOTE_GRACE_SECONDS=1) as client,
    ):
        assert client.count() == "right"
        client.order(100)
        client.process.send_signal(signal.SIGSTOP)
        time.sleep(9)  # longer than silence and grace together
        client.process.send_signal(signal.SIGCONT)
        assert client.answer() == "right"


@pytest.mark.parametrize("isolated", ["off", "on"])
def test_buffers_move_whether_or_not_servers_reach_each_other(network, key, isolated):
    for node in network.nodes:
        network.switch.run(f"bridge link set dev {node.name} isolated {isolated}")
    with (
        serve(network.nodes[0], key) as left,
        serve(network.nodes[1], key) as right,
        Client(f"{left.device},{right.device}", key, network.head.prefix) as client,
    ):
        assert client.count(5) == "right"


def test_50_clients_at_once_get_their_own_results(network, key):
    with serve(network.nodes[0], key) as server, contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(server.device, key, network.head.prefix)) for _ in range(50)]
        for _ in range(2):
            for client in clients:
                client.order(3)
            assert [client.answer(600) for client in clients] == ["right"] * 50
        assert len(server.workers()) == 50
