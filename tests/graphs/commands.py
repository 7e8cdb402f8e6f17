"""The commands that a graph is made of. Each enqueues itself and does the same to the model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl

from .graph import Access, Graph, Queue, View
from .model import Indices, Values


@dataclass
class Box:
    """Some rows of a view, in words."""

    view: View
    x: int
    y: int
    width: int
    rows: int
    pitch: int

    def indices(self) -> Indices:
        return ((self.y + np.arange(self.rows))[:, None] * self.pitch + self.x + np.arange(self.width)).ravel()

    def access(self, writes: bool) -> Access:
        return Access(self.view, self.indices(), not writes, writes)

    def is_linear(self) -> bool:
        return self.rows == 1 and not self.view.width


def place_box(graph: Graph, view: View, width: int, rows: int, packed: bool = False) -> Box | None:
    """Somewhere in the view, if it fits."""
    pick = graph.random.randint
    if not view.width and (rows == 1 or packed):
        fits = width * rows <= view.size
        return Box(view, pick(0, view.size - width * rows), 0, width * rows, 1, view.size) if fits else None
    pitch = view.width or width + pick(0, 20)
    if width > pitch or rows * pitch > view.size:
        return None
    return Box(view, pick(0, pitch - width), pick(0, view.size // pitch - rows), width, rows, pitch)


def pick_box(graph: Graph, views: list[View], linear: bool = False) -> Box:
    view, pick = graph.random.choice(views), graph.random.randint
    while True:
        if view.width:
            height = view.size // view.width
            shapes = [(view.width, height), (pick(1, view.width), pick(1, height))]
        else:
            shapes = [(view.size, 1), (pick(1, view.size), 1), (pick(1, view.size), 1)]
            shapes += [] if linear else [(pick(1, 30), pick(2, 30))]
        if box := place_box(graph, view, *graph.random.choice(shapes)):
            return box


def host_transfer(box: Box) -> dict[str, Any]:
    """The arguments of enqueue_copy between the box and packed words on the host."""
    if box.view.width:
        return {"origin": (box.x, box.y), "region": (box.width, box.rows)}
    return {
        "buffer_origin": (4 * box.x, box.y),
        "host_origin": (0, 0),
        "region": (4 * box.width, box.rows),
        "buffer_pitches": (4 * box.pitch,),
    }


def write_box(graph: Graph, queue: Queue, box: Box, words: Any, values: Values, after: list[Any]) -> None:
    where = {"dst_offset": 4 * box.x} if box.is_linear() else host_transfer(box)
    graph.enqueue(
        "write",
        queue,
        [box.access(writes=True)],
        lambda waits: cl.enqueue_copy(
            queue.handle, box.view.handle, words, is_blocking=False, wait_for=waits + after, **where
        ),
    )
    box.view.put(box.indices(), values)


def read_box(graph: Graph, queue: Queue, box: Box) -> tuple[Any, Any]:
    words = np.zeros(box.width * box.rows, np.uint32)
    where = {"src_offset": 4 * box.x} if box.is_linear() else host_transfer(box)
    event = graph.enqueue(
        "read",
        queue,
        [box.access(writes=False)],
        lambda waits: cl.enqueue_copy(queue.handle, words, box.view.handle, is_blocking=False, wait_for=waits, **where),
    )
    graph.expect(words, box.view.get(box.indices()))
    return words, event


def write(graph: Graph, queue: Queue) -> None:
    box = pick_box(graph, graph.buffers + graph.images)
    words = graph.words(box.width * box.rows)
    write_box(graph, queue, box, words, Values.of(words), [])


def read(graph: Graph, queue: Queue) -> None:
    read_box(graph, queue, pick_box(graph, graph.buffers + graph.images))


def bounce(graph: Graph, queue: Queue) -> None:
    """Reads into host memory and writes from there, without the host waiting in between."""
    source = pick_box(graph, graph.buffers)
    if target := place_box(graph, graph.random.choice(graph.buffers), source.width, source.rows):
        words, event = read_box(graph, queue, source)
        other = graph.random.choice([queue, queue, *graph.queues])
        after = [] if other is queue and queue.in_order else [event]
        write_box(graph, other, target, words, source.view.get(source.indices()), after)


def fill(graph: Graph, queue: Queue) -> None:
    box = pick_box(graph, graph.buffers + graph.images, linear=True)
    repeats = [count for count in (1, 2, 4, 32) if box.x % count == 0 and box.width % count == 0]
    pattern = graph.words(1 if box.view.width else graph.random.choice(repeats))

    def call(waits: list[Any]) -> Any:
        if not box.view.width:
            return cl.enqueue_fill_buffer(queue.handle, box.view.handle, pattern, 4 * box.x, 4 * box.width, waits)
        color = pattern.view(np.uint8).astype(np.uint32)
        return cl.enqueue_fill_image(queue.handle, box.view.handle, color, (box.x, box.y), (box.width, box.rows), waits)

    graph.enqueue("fill", queue, [box.access(writes=True)], call)
    box.view.put(box.indices(), Values.of(np.resize(pattern, box.width * box.rows)))


def copy_arguments(target: Box, source: Box) -> dict[str, Any]:
    if target.view.width and source.view.width:
        region = (source.width, source.rows)
        return {"src_origin": (source.x, source.y), "dest_origin": (target.x, target.y), "region": region}
    if target.view.width or source.view.width:
        image, buffer = (target, source) if target.view.width else (source, target)
        return {"offset": 4 * buffer.x, **host_transfer(image)}
    if source.rows == 1:
        return {"byte_count": 4 * source.width, "src_offset": 4 * source.x, "dst_offset": 4 * target.x}
    return {
        "src_origin": (4 * source.x, source.y),
        "dst_origin": (4 * target.x, target.y),
        "region": (4 * source.width, source.rows),
        "src_pitches": (4 * source.pitch,),
        "dst_pitches": (4 * target.pitch,),
    }


def copy(graph: Graph, queue: Queue) -> None:
    views = graph.buffers + graph.images
    source = pick_box(graph, views)
    target = place_box(graph, graph.random.choice(views), source.width, source.rows, packed=bool(source.view.width))
    if not target or (target.view.width and not source.view.width):
        return
    if graph.random.random() < 0.5:
        source, target = target, source
    accesses = [target.access(writes=True), source.access(writes=False)]
    if accesses[0].overlaps(accesses[1]) or (target.view is source.view and target.pitch != source.pitch):
        return
    where = copy_arguments(target, source)
    graph.enqueue(
        "copy",
        queue,
        accesses,
        lambda waits: cl.enqueue_copy(queue.handle, target.view.handle, source.view.handle, wait_for=waits, **where),
    )
    target.view.put(target.indices(), source.view.get(source.indices()))


def launch(graph: Graph, queue: Queue) -> None:
    """A kernel has all of its arguments' bytes, though it may write only some."""
    target, source = (graph.random.choice(graph.buffers + graph.images) for _ in range(2))
    accesses = [Access(target, target.all(), True, True), Access(source, source.all(), True, False)]
    if accesses[0].overlaps(accesses[1]) or (target.width and source.width):
        return
    box = pick_box(graph, [target], linear=True)
    indices = box.indices()
    old, taken = target.get(indices), source.get(indices % source.size)
    salt = graph.words(1)[0]
    if target.width:
        name, scalars, result = "paint", [np.uint32(source.size)], taken
    elif source.width:
        name, scalars, result = "sample", [], Values(old.words ^ taken.words, old.known & taken.known)
    else:
        words = old.words * np.uint32(3) + taken.words + salt
        name, scalars, result = "mix_words", [np.uint32(source.size), salt], Values(words, old.known & taken.known)
    kernel = graph.platform.kernels[name]
    kernel.set_args(target.handle, source.handle, *scalars)
    size, offset = (box.width, box.rows), (box.x, box.y)
    graph.enqueue(
        name,
        queue,
        accesses,
        lambda waits: cl.enqueue_nd_range_kernel(queue.handle, kernel, size, None, offset, waits),
        queue.domain,
    )
    target.put(indices, result)


def map_range(graph: Graph, queue: Queue) -> None:
    box = pick_box(graph, graph.buffers, linear=True)
    kind = graph.random.choice(["READ", "WRITE", "WRITE_INVALIDATE_REGION"])
    reads, writes = kind != "WRITE_INVALIDATE_REGION", kind != "READ"
    access = Access(box.view, box.indices(), reads, writes)
    flags = getattr(cl.map_flags, kind) | (cl.map_flags.READ if reads else 0)
    mapped: Any = None
    enqueue_map: Any = cl.enqueue_map_buffer  # whose annotations take no plain size and type

    def call(waits: list[Any]) -> Any:
        nonlocal mapped
        mapped, event = enqueue_map(
            queue.handle, box.view.handle, flags, 4 * box.x, box.width, np.uint32, wait_for=waits, is_blocking=False
        )
        return event

    event = graph.enqueue(f"map {kind}", queue, [access], call, graph.traffic.host)
    graph.open_gates()
    event.wait()
    if reads:
        graph.expect(mapped.copy(), box.view.get(box.indices()))
    if writes:
        mapped[:] = words = graph.words(box.width)
        box.view.put(box.indices(), Values.of(words))
    other = graph.random.choice([queue, *graph.queues])
    graph.remember(other, [access], mapped.base.release(other.handle))


def migrate(graph: Graph, queue: Queue) -> None:
    view = graph.random.choice(graph.buffers + graph.images)
    to_host, discards = graph.random.random() < 0.3, graph.random.random() < 0.15
    names = cl.mem_migration_flags
    flags = (names.HOST if to_host else 0) | (names.CONTENT_UNDEFINED if discards else 0)
    graph.enqueue(
        f"migrate {flags}",
        queue,
        [Access(view, view.all(), not discards, discards)],
        lambda waits: cl.enqueue_migrate_mem_objects(queue.handle, [view.handle], flags, waits),
        graph.traffic.host if to_host else queue.domain,
    )
    if discards:
        view.put(view.all(), Values(np.zeros(view.size, np.uint32), np.zeros(view.size, bool)))


def synchronize(graph: Graph, queue: Queue) -> None:
    call = graph.random.choice([cl.enqueue_marker, cl.enqueue_barrier])
    graph.enqueue(call.__name__, queue, [], lambda waits: call(queue.handle, waits or None))
    if graph.random.random() < 0.5:
        graph.open_gates()


WEIGHTS: dict[Callable[[Graph, Queue], None], int] = {
    launch: 12,
    copy: 8,
    write: 4,
    read: 3,
    fill: 2,
    bounce: 2,
    migrate: 2,
    map_range: 1,
    synchronize: 1,
}


def enqueue_all(graph: Graph) -> None:
    """Ends by reading everything back."""
    queue = graph.queues[0]
    for command in graph.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=graph.random.randint(20, 80)):
        queue = graph.random.choice([queue, graph.random.choice(graph.queues)])
        command(graph, queue)
    for view in graph.buffers + graph.images:
        if view.size == len(view.contents.words):
            width = view.width or view.size
            read_box(graph, graph.random.choice(graph.queues), Box(view, 0, 0, width, view.size // width, width))
