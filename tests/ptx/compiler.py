"""Asks weft-compile for PTX as the CUDA device would, and assembles it. Neither needs a GPU."""

import re
import shutil
import socket
import struct
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PTXAS = shutil.which("ptxas") or shutil.which("ptxas", path="/usr/local/cuda/bin")
BUILD, GENERATE, REPLY, FATAL, OPEN, FILE, NO_FILE = range(7)


def offered(row: str, prefix: str = "") -> str:
    """The names in one kind of row of the table of what Weft's own devices offer."""
    table = (ROOT / "src/core/capabilities.c").read_text()
    return "".join(f"{prefix}{name} " for name in re.findall(rf"^ +{row}\w*\((\w+)", table, re.MULTILINE))


def block(data: bytes) -> bytes:
    return struct.pack("<Q", len(data)) + data + b"\0"


class Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, count: int) -> bytes:
        self.at += count
        return self.data[self.at - count : self.at]

    def number(self, size: int = 4) -> int:
        return int.from_bytes(self.take(size), "little")

    def block(self) -> bytes:
        return self.take(self.number(8) + 1)[:-1]

    def kernel(self) -> tuple[str, bytes]:
        """The name and the bytes of a `kernel_info`."""
        start, name = self.at, self.block()
        self.block()
        self.take(40)
        for _ in range(self.number()):
            self.take(24)
            self.block()
            self.block()
        return name.decode(), self.data[start : self.at]


@dataclass
class Variant:
    """A `struct ptx_variant`."""

    architecture: int = 90
    plain: bool = False
    buffers: bool = False  # small and distinct
    local_size: Sequence[int] = (0, 0, 0)
    max_group_size: int = 0
    group_multiple: int = 0
    textures: int = 0
    known: Sequence[tuple[int, int]] = ()

    def __bytes__(self) -> bytes:
        words = [0x585450, self.architecture, self.plain, self.buffers, self.buffers, *self.local_size]
        words += [self.max_group_size, self.group_multiple, self.textures, len(self.known)]
        words += [word for pair in self.known for word in pair] + [0, 0] * (32 - len(self.known))
        return struct.pack(f"<{len(words)}I", *words)


class CompileError(Exception):
    pass


class Code:
    """A `struct ptx_code`, and its text."""

    def __init__(self, data: bytes) -> None:
        header = struct.Struct("<12IQ")
        self.shared_bytes, self.groups_per_block, self.ignores_groups, count, *rest = header.unpack_from(data)
        self.textures = list(zip(rest[0 : 2 * count : 2], rest[1 : 2 * count : 2], strict=True))
        self.decisive_arguments = rest[-1]
        self.text = data[header.size : -1].decode()

    def assemble(self, output: str = "/dev/null") -> str:
        """What ptxas says about the kernel's resources."""
        assert PTXAS
        target = re.findall(r"\.target (\w+)", self.text)[0]
        command = [PTXAS, "-v", "-arch", target, "-o", output, "-"]
        result = subprocess.run(command, input=self.text, capture_output=True, text=True, check=False)
        if result.returncode:
            raise CompileError(result.stderr)
        return result.stderr


class Compiler:
    def __init__(self) -> None:
        self.socket, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [ROOT / "build/bin/weft-compile"], stdin=theirs.fileno(), env={"WEFT_VERIFY": "1"}
            )
        self.log = ""

    def __enter__(self) -> "Compiler":
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()
        self.process.wait()

    def ask(self, kind: int, body: bytes) -> bytes:
        while True:
            self.socket.sendall(struct.pack("<QQ", kind, len(body)) + body)
            kind, size = struct.unpack("<QQ", self.socket.recv(16, socket.MSG_WAITALL))
            reply = Reader(self.socket.recv(size, socket.MSG_WAITALL))
            if kind != OPEN:
                break
            kind, body = NO_FILE, b""
        if kind == FATAL:
            raise CompileError(reply.data.decode())
        status = reply.number()
        reply.take(20)
        self.log = reply.block().decode(errors="replace")
        if status:
            raise CompileError(self.log)
        return reply.block()

    def build(self, source: str, options: str = "") -> dict[str, tuple[bytes, bytes]]:
        """The portable IR and the `kernel_info` of each kernel, by name."""
        request = struct.pack("<II", 0, 1) + block(options.encode()) + struct.pack("<IQ", 310, 1 << 20)
        request += block(f"{offered('LANGUAGE')}cl_nv_compiler_options ".encode())
        request += block(offered("FEATURE", "__opencl_c_").encode())
        binary = Reader(self.ask(BUILD, request + block(block(b"") + block(source.encode()))))
        binary.take(16)
        ir, info = binary.block(), Reader(binary.block())
        kernels = [info.kernel() for _ in range(info.number())]
        info.take(8)
        kernels += [info.kernel() for _ in range(info.number())]
        return {name: (ir, description) for name, description in kernels}

    def generate(self, kernel: tuple[bytes, bytes], variant: Variant) -> Code:
        return Code(self.ask(GENERATE, block(kernel[0]) + block(bytes(variant)) + kernel[1]))
