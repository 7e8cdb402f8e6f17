"""One graph while it is being enqueued: its queues and objects, and the events that order conflicting commands."""

import os
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from .devices import Platform, moved_bytes
from .model import ANYWHERE, Contents, Indices, Traffic, Values, Words


@dataclass
class Queue:
    handle: Any
    name: str
    domain: int
    in_order: bool


@dataclass
class View:
    """A buffer, a sub-buffer or an image."""

    handle: Any
    name: str
    contents: Contents
    start: int
    size: int
    width: int = 0  # of an image

    def all(self) -> Indices:
        return np.arange(self.size)

    def get(self, indices: Indices) -> Values:
        return self.contents.get(self.start + indices)

    def put(self, indices: Indices, values: Values) -> None:
        self.contents.put(self.start + indices, values)


@dataclass
class Access:
    """`indices` are the words that the command touches, in rising order."""

    view: View
    indices: Indices
    reads: bool
    writes: bool
    span: slice = field(init=False)

    def __post_init__(self) -> None:
        # Weft may move a whole image for a part of it, and the gaps of a rectangle with its rows.
        first, last = (0, self.view.size - 1) if self.view.width else (self.indices[0], self.indices[-1])
        self.span = slice(self.view.start + int(first), self.view.start + int(last) + 1)
        self.reads |= len(self.indices) != last + 1 - first

    def overlaps(self, other: "Access") -> bool:
        same = self.view.contents is other.view.contents
        return same and self.span.start < other.span.stop and other.span.start < self.span.stop


class Graph:
    def __init__(self, platform: Platform, seed: int, scale: int) -> None:
        self.platform, self.context, self.scale = platform, platform.context, scale
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.traffic = Traffic(len(platform.devices) + 1)
        self.moved_before = moved_bytes(self.context)
        self.log: list[str] = []
        self.history: list[tuple[Access, Queue, Any]] = []
        self.events: list[Any] = []
        self.gates: list[Any] = []
        self.checks: list[tuple[str, Words, Values]] = []
        self.queues = [self.make_queue(index) for index in range(len(platform.devices)) for _ in range(2)]
        self.buffers = [view for index in range(self.random.randint(2, 4)) for view in self.make_buffer(f"b{index}")]
        images = self.random.randint(0, 2) if platform.has_images else 0
        self.images = [self.make_image(f"image{index}") for index in range(images)]

    def words(self, count: int) -> Words:
        return self.numbers.integers(0, 1 << 32, count, np.uint32)

    def make_queue(self, index: int) -> Queue:
        device = self.platform.devices[index]
        out_of_order = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        flags: Any = self.random.choice([0, 0, out_of_order]) & device.queue_properties
        name = f"q{len(self.log)}@{index}"
        self.log.append(f"{name}: {'out of' if flags else 'in'} order on {device.name}")
        return Queue(cl.CommandQueue(self.context, device, flags), name, self.platform.domains[index], not flags)

    def make_storage(self, name: str, size: int) -> tuple[Contents, Any, Words | None]:
        kind = self.random.choice(["READ_WRITE", "ALLOC_HOST_PTR", "COPY_HOST_PTR", "USE_HOST_PTR"])
        self.log.append(f"{name}: {size} words, {kind}")
        contents = Contents(self.traffic, size)
        initial = self.words(size) if kind in ("COPY_HOST_PTR", "USE_HOST_PTR") else None
        if initial is not None:
            contents.put(np.arange(size), Values.of(initial))
            contents.note_write(slice(None), self.traffic.host)
        return contents, getattr(cl.mem_flags, kind), initial

    def make_buffer(self, name: str) -> list[View]:
        unit = self.platform.alignment
        size = self.random.randint(4 * unit, 4 * unit + 2000 * self.scale)
        contents, flags, initial = self.make_storage(name, size)
        whole = cl.Buffer(self.context, flags, 4 * size, initial)
        views = [View(whole, name, contents, 0, size)]
        cuts = sorted(self.random.sample(range(unit, size, unit), self.random.randint(0, 3)))
        for start, end in zip([0, *cuts], [*cuts, size], strict=True) if cuts else ():
            end = self.random.choice([end, end, self.random.randint(start + 1, size)])
            part = whole.get_sub_region(4 * start, 4 * (end - start))
            views.append(View(part, f"{name}[{start}:{end}]", contents, start, end - start))
        return views

    def make_image(self, name: str) -> View:
        width, height = self.random.randint(2, 40), self.random.randint(2, min(40 * self.scale, 2048))
        contents, flags, initial = self.make_storage(name, width * height)
        texels = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT8)
        create = getattr(cl, "create_image", cl.Image)
        image = create(self.context, flags, texels, (width, height), hostbuf=initial)
        return View(image, name, contents, 0, width * height, width)

    def waits_for(self, queue: Queue, accesses: list[Access]) -> list[Any]:
        """The commands that conflict with these accesses, less those that the queue puts first anyway."""
        waits = [
            event
            for earlier, earlier_queue, event in self.history
            if not (earlier_queue is queue and queue.in_order)
            and any(access.overlaps(earlier) and (access.writes or earlier.writes) for access in accesses)
        ]
        if self.events and self.random.random() < 0.1:
            waits.append(self.random.choice(self.events))
        if self.random.random() < 0.08:
            self.gates.append(cl.UserEvent(self.context))
            waits.append(self.gates[-1])
        return waits

    def enqueue(
        self, text: str, queue: Queue, accesses: list[Access], call: Callable[..., Any], domain: int = ANYWHERE
    ) -> Any:
        """`call` takes the wait list. `domain` is where the accesses surely take place; a transfer has none."""
        event = call(self.waits_for(queue, accesses))
        ranges = ", ".join(f"{access.view.name} {access.indices[0]}..{access.indices[-1]}" for access in accesses)
        self.log.append(f"{queue.name} {text} {ranges}")
        for access in accesses:
            if access.reads:
                surely = domain != ANYWHERE
                access.view.contents.note_read(access.span, domain if surely else queue.domain, surely)
        for access in accesses:
            if access.writes:
                access.view.contents.note_write(access.span, domain)
        self.remember(queue, accesses, event)
        return event

    def remember(self, queue: Queue, accesses: list[Access], event: Any) -> None:
        self.history += [(access, queue, event) for access in accesses]
        self.events.append(event)

    def expect(self, found: Words, expected: Values) -> None:
        """`found` is compared once the graph has run."""
        self.checks.append((f"line {len(self.log)}", found, expected))

    def open_gates(self) -> None:
        self.random.shuffle(self.gates)
        while self.gates:
            self.gates.pop().set_status(cl.command_execution_status.COMPLETE)

    def moved_bytes(self) -> NDArray[np.int64]:
        return moved_bytes(self.context) - self.moved_before

    def finish(self) -> list[str]:
        """Returns what is wrong."""
        self.open_gates()
        for queue in self.queues:
            queue.handle.finish()
        faults = [f"an event ended with {status}" for e in self.events if (status := e.command_execution_status)]
        for place, found, expected in self.checks:
            wrong = np.flatnonzero((found != expected.words) & expected.known)
            if len(wrong):
                faults.append(f"{place}: {len(wrong)} of {len(found)} words are wrong, from {wrong[0]} to {wrong[-1]}")
        moved = self.moved_bytes()
        # The model knows neither of eviction nor of where `auto` runs a kernel.
        if not self.platform.places_kernels:
            if (moved < self.traffic.least).any():
                faults.append(f"moved {moved} bytes, but {self.traffic.least} were needed")
            if (moved > self.traffic.most).any() and not os.environ.get("WEFT_DEVICE_MIB"):
                faults.append(f"moved {moved} bytes, but {self.traffic.most} were enough")
        return faults
