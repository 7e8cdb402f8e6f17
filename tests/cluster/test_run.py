"""`weft run` under Debian's Slurm and OpenSSH. Their daemons here are the tests' own, inside the namespaces."""

import contextlib
import os
import re
import shlex
import signal
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from servers import WEFT, wait_until, weft

SLURM_CONF = """
ClusterName=test
SlurmctldHost={head.name}({head.address})
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MailProg=/bin/true
GresTypes=gpu
NodeName={nodes[0].name} NodeAddr={nodes[0].address} CPUs={cores} Gres=gpu:4
NodeName={nodes[1].name} NodeAddr={nodes[1].address} CPUs={cores} Gres=gpu:4
PartitionName=all Nodes=ALL Default=YES
"""
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Cluster:
    """`around` goes before `weft run`, and `options` after it."""

    def __init__(self, network, around=(), options=(), **settings):
        self.network, self.around, self.options = network, list(around), list(options)
        self.environment = os.environ | {"WEFT_DEVICES": "cpu", "PYOPENCL_NO_CACHE": "1"} | settings

    def start(self, *command, **settings):
        pipe = subprocess.PIPE
        return subprocess.Popen(
            [*self.network.head.prefix, *command],
            env=self.environment | settings,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            text=True,
            start_new_session=True,
        )

    def start_run(self, *words, **settings):
        return self.start(*self.around, WEFT, "run", *self.options, *words, **settings)

    def run(self, *words, **settings):
        process = self.start_run(*words, **settings)
        output, errors = process.communicate(timeout=120)
        return process.returncode, output, errors

    def servers(self):
        lines = {number: line for node in self.network.nodes for number, line in node.processes().items()}
        return {number: line for number, line in lines.items() if re.match(r"\S*weft serve", line)}


@pytest.fixture(scope="module")
def slurm(shared_network):
    head, nodes = shared_network.head, shared_network.nodes
    # Not pytest's folder: munge wants a path that everyone can enter.
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        folder.chmod(0o755)
        subprocess.run(["/usr/sbin/mungekey", "--create", "--keyfile", folder / "munge.key"], check=True)
        files = {"socket": "munge.socket", "key-file": "munge.key", "pid-file": "munge.pid", "seed-file": "munge.seed"}
        options = [f"--{option}={folder / file}" for option, file in files.items()]
        stack.enter_context(head.daemon("/usr/sbin/munged", "--foreground", *options, **QUIET))
        wait_until((folder / "munge.socket").exists, "munged")
        (folder / "slurm.conf").write_text(
            SLURM_CONF.format(head=head, nodes=nodes, folder=folder, cores=os.cpu_count())
        )
        for card in range(4):
            os.mknod(folder / f"card{card}", stat.S_IFCHR | 0o600, os.stat(os.devnull).st_rdev)
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/card[0-3]\n")
        cluster = Cluster(shared_network, ["salloc", "--quiet", "--nodes=2"], SLURM_CONF=str(folder / "slurm.conf"))
        stack.enter_context(head.daemon("/usr/sbin/slurmctld", "-D", env=cluster.environment, **QUIET))
        head.await_port(6817)
        for node in nodes:
            stack.enter_context(node.daemon("/usr/sbin/slurmd", "-D", env=cluster.environment, **QUIET))
        try:
            wait_until(lambda: cluster.start("sinfo", "-ho", "%D %t").communicate()[0] == "2 idle\n", "two idle nodes")
        except AssertionError as error:
            error.add_note("\n".join(log.read_text()[-2000:] for log in folder.glob("*.log")))
            raise
        yield cluster


@pytest.fixture(scope="module")
def ssh(shared_network, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ssh")
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    Path("/run/sshd").mkdir(exist_ok=True)
    (folder / "sshd").write_text(
        f"HostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nStrictModes no\nPidFile none\n"
        f"PasswordAuthentication no\nSetEnv WEFT_CACHE_DIR={folder}/cache\n"
    )
    (folder / "known").write_text("* " + (folder / "host.pub").read_text())
    aliases = "".join(f"Host {node.name}\nHostName {node.address}\n" for node in shared_network.nodes)
    (folder / "ssh").write_text(
        f"IdentityFile {folder}/user\nUserKnownHostsFile {folder}/known\nBatchMode yes\n{aliases}"
    )
    with contextlib.ExitStack() as stack:
        for node in shared_network.nodes:
            stack.enter_context(node.daemon("/usr/sbin/sshd", "-D", "-e", "-f", folder / "sshd", **QUIET))
            node.await_port(22)
        yield Cluster(shared_network, options=["--ssh", "left,root@right", "--ssh-command", f"ssh -F {folder}/ssh"])


@pytest.fixture(params=["slurm", "ssh"])
def cluster(request):
    cluster = request.getfixturevalue(request.param)
    yield cluster
    assert not cluster.servers()


def test_the_program_has_the_devices_of_all_nodes(cluster, counting_program):
    assert cluster.run("--", *counting_program, WEFT_DEVICES="cpu,cpu") == (0, "right on 4 devices\n", "")


def test_the_program_keeps_its_input_and_its_status(cluster):
    process = cluster.start_run("--", "sh", "-c", 'cat; echo "$WEFT_DEVICES"; exit 7')
    output, _ = process.communicate("for the program\n", timeout=60)
    assert re.fullmatch(r"for the program\nremote:192.0.2.2:\d+,remote:192.0.2.3:\d+\n", output)
    assert process.returncode == 7
    assert cluster.run("--", "no-such-program")[0] == 127


def test_plain_reaches_both_ends(cluster):
    script = f'{WEFT} status "${{WEFT_DEVICES##*remote:}}"; echo "$WEFT_REMOTE_PLAIN"'
    assert re.search(r"(?s)plain connections allowed.*\n1\n$", cluster.run("--plain", "--", "sh", "-c", script)[1])


def test_the_key_is_in_no_command_line_or_environment(cluster):
    process = cluster.start_run("--", "sh", "-c", 'cat "$WEFT_KEY_FILE" -')
    secret = process.stdout.readline().split()[1].encode()
    assert len(secret) == 64 and len(cluster.servers()) == 2
    for machine in (cluster.network.head, *cluster.network.nodes):
        for number in machine.processes():
            for part in ("cmdline", "environ"):
                with contextlib.suppress(OSError):
                    assert secret not in Path(f"/proc/{number}/{part}").read_bytes()
    process.communicate(timeout=60)


def test_after_ctrl_c_the_program_can_finish_and_the_servers_go(cluster, counting_program):
    handler = shlex.quote(f"{shlex.join(map(str, counting_program))}; exit 3")
    process = cluster.start_run("--", "sh", "-c", f"trap {handler} INT; echo $PPID; while :; do sleep 0.1; done")
    os.killpg(os.getpgid(int(process.stdout.readline())), signal.SIGINT)
    assert process.communicate(timeout=60)[0] == "right on 2 devices\n"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_server_outlives_the_command(cluster, how):
    process = cluster.start_run("--", "sh", "-c", "echo $PPID; exec cat")
    command = int(process.stdout.readline())
    assert len(cluster.servers()) == 2
    os.kill(command, how)
    wait_until(lambda: not cluster.servers(), "the servers' end")
    process.communicate(timeout=60)
    assert cluster.around or process.returncode == -how  # salloc has a status of its own


def test_a_server_that_cannot_start_stops_the_run(cluster):
    status, output, errors = cluster.run("--", "echo", "ran", WEFT_DEVICES="bridge:/it's; $(no) driver")
    assert (status, output) == (1, "")
    assert "/it's; $(no) driver" in errors and "did not start" in errors


def test_the_other_servers_go_on_when_one_dies(cluster, counting_program):
    script = f'echo; read line; WEFT_DEVICES="${{WEFT_DEVICES#*,}}" {shlex.join(map(str, counting_program))}'
    process = cluster.start_run("--", "sh", "-c", script)
    process.stdout.readline()
    (left,) = cluster.servers().keys() & cluster.network.nodes[0].processes().keys()
    os.kill(left, signal.SIGKILL)
    assert process.communicate("\n", timeout=60)[0] == "right on 1 devices\n"
    assert process.returncode == 0


def test_a_batch_job_with_many_tasks_gets_one_server_a_node(slurm, counting_program, tmp_path):
    line = shlex.join(map(str, [WEFT, "run", "--", "sh", "-c", 'srun true && "$@"', "sh", *counting_program]))
    options = [
        "--wait",
        "--nodes=2",
        f"--ntasks={2 * os.cpu_count()}",
        "--cpus-per-task=1",
        f"--output={tmp_path}/output",
    ]
    job = slurm.start("sbatch", *options, "--wrap", line)
    job.communicate(timeout=120)
    assert (job.returncode, (tmp_path / "output").read_text()) == (0, "right on 2 devices\n")


@pytest.mark.parametrize(
    "setting",
    [
        "SRUN_CPUS_PER_TASK=1",
        "SLURM_EXACT=1",
        "SLURM_EXCLUSIVE=",
        "SLURM_BCAST=",
        "SLURM_LABELIO=1",
        "SLURM_GPUS_PER_TASK=1",
        "SLURM_NTASKS_PER_GPU=1",
        "SINFO_PARTITION=all",
    ],
)
def test_a_server_has_all_the_cores_that_the_job_has_on_its_node(slurm, setting):
    options = ["--quiet", "--nodes=2", f"--ntasks={2 * os.cpu_count()}"]
    job = slurm.start("salloc", *options, "env", setting, WEFT, "run", "--", WEFT, "devices")
    (units,) = re.findall(r": \d+ compute unit", weft("devices", WEFT_DEVICES="cpu").stdout)
    assert job.communicate(timeout=120)[0].count(units) == 2


@pytest.mark.parametrize(
    ("request_", "cards"),
    [
        ("--gres=gpu:3", [3, 3]),
        ("--gpus=8", [4, 4]),
        ("--gpus=5", [1, 4]),
        ("--ntasks=3 --gpus-per-task=2", [2, 4]),
        ("--gres=gpu:2 --ntasks-per-gpu=1", [2, 2]),
    ],
)
def test_a_server_has_all_the_cards_that_the_job_has_on_its_node(slurm, request_, cards):
    program = ["sh", "-c", 'echo "$WEFT_DEVICES"; exec cat']
    job = slurm.start("salloc", "--quiet", "--nodes=2", *request_.split(), WEFT, "run", "--", *program)
    devices = job.stdout.readline()
    settings = [Path(f"/proc/{server}/environ").read_text() for server in slurm.servers()]
    assert job.communicate(timeout=60)[1] == ""
    assert re.fullmatch(r"remote:192.0.2.2:\d+,remote:192.0.2.3:\d+\n", devices)
    assert sorted(re.search(r"CUDA_VISIBLE_DEVICES=([\d,]+)", text)[1].count(",") + 1 for text in settings) == cards


@pytest.mark.parametrize("name", ["USR1", "USR2"])
def test_the_signal_that_warns_a_job_leaves_it_its_devices(slurm, name):
    script = f"""if True:
        import os, subprocess, time, pyopencl as cl
        context = cl.Context(cl.get_platforms()[0].get_devices())
        subprocess.run(["scancel", "--signal={name}", os.environ["SLURM_JOB_ID"] + ".0"], check=True)
        time.sleep(2)
        for device in context.devices:
            cl.enqueue_marker(cl.CommandQueue(context, device)).wait()
        print(len(context.devices))"""
    assert slurm.run("--", sys.executable, "-c", script) == (0, "2\n", "")


def test_a_host_that_ssh_cannot_reach_is_named(ssh):
    status, output, errors = ssh.run("--ssh", f"left,{ssh.network.head.address}", "--", "echo", "ran")
    assert (status, output) == (1, "")
    assert f"could not start a server on {ssh.network.head.address}" in errors
    wait_until(lambda: not ssh.servers(), "the end of the server that was still starting")
