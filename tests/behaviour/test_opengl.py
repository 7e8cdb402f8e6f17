"""Sharing with OpenGL, on Mesa's software renderer."""

import json
import os
import subprocess
import sys
from ctypes import c_void_p
from pathlib import Path

import numpy as np
import opengl as g
import pyopencl as cl
import pytest
from numpy.testing import assert_array_equal
from opengl import generate, gl, hand, share

BUILD = Path(__file__).resolve().parents[2] / "build"
STATUS = cl.status_code
INVALID_SHARE_GROUP = -1000
isolated = pytest.mark.isolated


def refusal(call, *arguments, **settings):
    with pytest.raises(g.Refused) as caught:
        call(*arguments, **settings)
    return caught.value.args[0]


def new_buffer(contents):
    name = generate("Buffer", g.ARRAY_BUFFER)
    gl("BufferData", g.ARRAY_BUFFER, contents.nbytes, contents, 0x88E8)
    return name


def buffer_contents(count):
    address = gl("MapBufferRange", g.ARRAY_BUFFER, 0, 4 * count, 1, result=c_void_p)
    contents = np.ctypeslib.as_array((g.c_int * count).from_address(address)).copy()
    gl("UnmapBuffer", g.ARRAY_BUFFER)
    return contents


def check_buffer(properties):
    queue = g.sharing_queue(properties)
    kernel = cl.Program(queue.context, "kernel void k(global int *a) { a[get_global_id(0)] *= 2; }").build().k
    model = np.arange(1000, dtype=np.int32)
    shared = share(queue, "Buffer", new_buffer(model))
    for step in range(3):
        model[step] = -step
        gl("BufferSubData", g.ARRAY_BUFFER, 4 * step, 4, model[step:])
        hand("Acquire", queue, shared)
        kernel(queue, (900,), None, shared)
        hand("Release", queue, shared)
        model[:900] *= 2
        assert_array_equal(buffer_contents(1000), model)
    return queue, shared


def exchange(queue, image, before):
    """Checks that OpenCL sees `before`, whose shape is that of the image, and returns what it puts in its place."""
    seen, after = np.zeros_like(before), np.ascontiguousarray(before[..., ::-1, :])
    origin, region = np.zeros(3, np.uintp), np.array([*before.shape[-2::-1], 1, 1], np.uintp)
    hand("Acquire", queue, image)
    for name, host in (("clEnqueueReadImage", seen), ("clEnqueueWriteImage", after)):
        assert g.call(g.OPENCL, name, queue.int_ptr, image.int_ptr, 1, origin, region, 0, 0, host, 0, 0, 0) == 0
    hand("Release", queue, image)
    assert_array_equal(seen, before)
    return after


def texels(shape, dtype=np.uint8):
    return (np.random.default_rng(1).integers(0, 200, shape) - 100).astype(dtype)


def check_texture(queue, target, before, form=(g.RGBA8, g.RGBA, g.UNSIGNED_BYTE), level=0):
    size, is_face = before.shape[-2::-1], target == g.CUBE_MAP_NEGATIVE_Y
    name = generate("Texture", g.CUBE_MAP if is_face else target)
    gl(f"TexImage{len(size)}D", target, level, form[0], *size, 0, *form[1:], before)
    after = exchange(queue, share(queue, "Texture", target, level, name), before)
    seen = np.zeros_like(before)
    gl("GetTexImage", target, level, *form[1:], seen)
    assert_array_equal(seen, after)


def check_textures():
    queue = g.sharing_queue(g.open_egl())
    shapes = {g.TEXTURE_1D: (7,), g.TEXTURE_3D: (2, 3, 5), g.TEXTURE_2D_ARRAY: (2, 3, 5), g.CUBE_MAP_NEGATIVE_Y: (4, 4)}
    shapes |= dict.fromkeys((g.TEXTURE_2D, g.TEXTURE_1D_ARRAY, g.TEXTURE_RECTANGLE), (3, 5))
    for target, shape in shapes.items():
        check_texture(queue, target, texels((*shape, 4)))
    check_texture(queue, g.TEXTURE_2D, texels((3, 5, 4)), level=2)
    check_texture(queue, g.TEXTURE_2D, texels((3, 5, 4), np.float32), (g.RGBA32F, g.RGBA, g.FLOAT))
    return queue


def check_attachment(queue, kind, before, form):
    """A renderbuffer, or a 2D texture, written and read through a framebuffer."""
    source = generate("Texture", g.TEXTURE_2D)
    gl("TexImage2D", g.TEXTURE_2D, 0, form[0], 5, 3, 0, *form[1:], before)
    for name in (0x2800, 0x2801):
        gl("TexParameteri", g.TEXTURE_2D, name, 0x2600)
    generate("Framebuffer", g.FRAMEBUFFER)
    if kind == "Texture":
        image = share(queue, kind, g.TEXTURE_2D, 0, source)
        gl("FramebufferTexture2D", g.FRAMEBUFFER, g.COLOR_ATTACHMENT, g.TEXTURE_2D, source, 0)
    else:
        name = generate("Renderbuffer", g.RENDERBUFFER)
        gl("RenderbufferStorage", g.RENDERBUFFER, form[0], 5, 3)
        image = share(queue, kind, name)
        gl("CopyImageSubData", source, g.TEXTURE_2D, 0, 0, 0, 0, name, g.RENDERBUFFER, 0, 0, 0, 0, 5, 3, 1)
        gl("FramebufferRenderbuffer", g.FRAMEBUFFER, g.COLOR_ATTACHMENT, g.RENDERBUFFER, name)
    after, seen = exchange(queue, image, before), np.zeros_like(before)
    gl("ReadPixels", 0, 0, 5, 3, *form[1:], seen)
    assert_array_equal(seen, after)


@isolated
def test_buffer_needs_no_finish_on_either_side():
    check_buffer(g.open_egl())


@isolated
def test_buffer_of_immutable_storage_takes_results():
    queue = g.sharing_queue(g.open_egl())
    name = generate("Buffer", g.ARRAY_BUFFER)
    gl("BufferStorage", g.ARRAY_BUFFER, 16, g.ints(1, 2, 3, 4), 1)
    shared = share(queue, "Buffer", name)
    hand("Acquire", queue, shared)
    cl.enqueue_fill_buffer(queue, shared, np.int32(9), 4, 8)
    hand("Release", queue, shared).wait()
    assert buffer_contents(4).tolist() == [1, 9, 9, 4]


@isolated
def test_every_kind_of_texture_crosses_both_ways():
    queue = check_textures()
    before = texels((6, 1), np.int32)
    buffer, name = new_buffer(before), generate("Texture", g.TEXTURE_BUFFER)
    gl("TexBuffer", g.TEXTURE_BUFFER, g.R32I, buffer)
    after = exchange(queue, share(queue, "Texture", g.TEXTURE_BUFFER, 0, name), before)
    assert_array_equal(buffer_contents(6), after[:, 0])


@isolated
def test_textures_reach_a_device_with_memory_of_its_own():
    os.environ["WEFT_DEVICES"] = "bridge:/etc/OpenCL/vendors/pocl.icd"
    check_textures()


@isolated
def test_formats_keep_their_bits():
    queue = g.sharing_queue(g.open_egl())
    for channels, dtype, form in [
        (1, np.uint8, (g.R8, g.RED, g.UNSIGNED_BYTE)),
        (4, np.uint8, (g.RGBA, g.RGBA, g.UNSIGNED_BYTE)),
        (4, np.uint8, (g.SRGB8_ALPHA8, g.RGBA, g.UNSIGNED_BYTE)),
        (4, np.int8, (g.RGBA8_SNORM, g.RGBA, g.BYTE)),
        (2, np.float16, (g.RG16F, g.RG, g.HALF_FLOAT)),
        (4, np.float32, (g.RGBA32F, g.RGBA, g.FLOAT)),
        (1, np.int32, (g.R32I, g.RED_INTEGER, g.INT)),
        (4, np.int16, (g.RGBA16I, g.RGBA_INTEGER, g.SHORT)),
    ]:
        check_texture(queue, g.TEXTURE_2D, texels((3, 5, channels), dtype), form)
        if form[0] != g.RGBA8_SNORM:
            check_attachment(queue, "Renderbuffer", texels((3, 5, channels), dtype), form)


@isolated
def test_opengl_es_shares_too():
    queue, _ = check_buffer(g.open_egl(embedded=True))
    for kind in ("Texture", "Renderbuffer"):
        check_attachment(queue, kind, texels((3, 5, 4)), (g.RGBA8, g.RGBA, g.UNSIGNED_BYTE))


@isolated
def test_bad_contexts_and_objects_are_refused():
    properties = g.open_egl()
    assert refusal(g.sharing_queue, properties | {g.GL_CONTEXT: 64}) == INVALID_SHARE_GROUP
    assert refusal(g.sharing_queue, {g.GL_CONTEXT: properties[g.GL_CONTEXT]}) == INVALID_SHARE_GROUP
    assert refusal(g.sharing_queue, properties | {g.GLX_DISPLAY: 64}) == STATUS.INVALID_OPERATION
    queue, buffer = g.sharing_queue(properties), new_buffer(g.ints(1))
    assert refusal(share, g.sharing_queue({}), "Buffer", buffer) == STATUS.INVALID_CONTEXT
    assert refusal(share, queue, "Buffer", buffer, flags=cl.mem_flags.USE_HOST_PTR) == STATUS.INVALID_VALUE
    for name in (99, generate("Buffer", g.ARRAY_BUFFER)):
        assert refusal(share, queue, "Buffer", name) == STATUS.INVALID_GL_OBJECT
    texture = generate("Texture", g.TEXTURE_2D)
    gl("TexImage2D", g.TEXTURE_2D, 0, g.RGB8, 2, 2, 0, g.RGBA, g.UNSIGNED_BYTE, 0)
    for target, level, code in [
        (g.TEXTURE_2D, 0, STATUS.INVALID_IMAGE_FORMAT_DESCRIPTOR),
        (g.TEXTURE_2D, 1, STATUS.INVALID_GL_OBJECT),
        (g.TEXTURE_2D, 99, STATUS.INVALID_MIP_LEVEL),
        (g.TEXTURE_3D, 0, STATUS.INVALID_GL_OBJECT),
        (g.CUBE_MAP, 0, STATUS.INVALID_VALUE),
    ]:
        assert refusal(share, queue, "Texture", target, level, texture) == code
    assert refusal(hand, "Acquire", queue, cl.Buffer(queue.context, 0, 4)) == STATUS.INVALID_GL_OBJECT


@isolated
def test_object_that_has_grown_fails_its_acquire_and_a_deleted_one_is_skipped():
    queue, name = g.sharing_queue(g.open_egl()), generate("Texture", g.TEXTURE_2D)
    gl("TexImage2D", g.TEXTURE_2D, 0, g.RGBA8, 2, 2, 0, g.RGBA, g.UNSIGNED_BYTE, 0)
    image = share(queue, "Texture", g.TEXTURE_2D, 0, name)
    gl("TexImage2D", g.TEXTURE_2D, 0, g.RGBA8, 999, 999, 0, g.RGBA, g.UNSIGNED_BYTE, 0)
    with pytest.raises(cl.Error):
        hand("Acquire", queue, image).wait()
    gl("DeleteTextures", 1, g.ints(name))
    hand("Acquire", queue, image).wait()


@isolated
def test_release_behind_a_user_event_does_not_block_its_caller():
    queue = g.sharing_queue(g.open_egl())
    shared, gate = share(queue, "Buffer", new_buffer(g.ints(1))), cl.UserEvent(queue.context)
    hand("Acquire", queue, shared, wait_for=[gate])
    cl.enqueue_fill_buffer(queue, shared, np.int32(5), 0, 4)
    released = hand("Release", queue, shared)
    gate.set_status(0)
    released.wait()
    assert buffer_contents(1) == 5


@isolated
def test_fence_becomes_an_event_that_outlives_it():
    queue = g.sharing_queue(g.open_egl())
    shared, fence = share(queue, "Buffer", new_buffer(g.ints(1))), gl("FenceSync", 0x9117, 0, result=c_void_p)
    event = cl.Event.from_int_ptr(g.create("clCreateEventFromGLsyncKHR", queue.context.int_ptr, fence), retain=False)
    gl("DeleteSync", fence)
    assert g.call(g.OPENCL, "clSetUserEventStatus", event.int_ptr, 0) == STATUS.INVALID_EVENT
    hand("Acquire", queue, shared, wait_for=[event]).wait()
    assert (event.command_type, event.command_execution_status) == (0x200D, 0)
    assert refusal(g.create, "clCreateEventFromGLsyncKHR", queue.context.int_ptr, 64) == STATUS.INVALID_GL_OBJECT


def under_xvfb(*command):
    done = subprocess.run(
        ["xvfb-run", "--auto-servernum", *command],
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        timeout=99,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def close_the_display_first():
    properties = g.open_glx()
    assert refusal(g.sharing_queue, properties | {g.GL_CONTEXT: 64}) == INVALID_SHARE_GROUP
    queue, shared = check_buffer(properties)
    g.call(g.GLX, "glXMakeContextCurrent", properties[g.GLX_DISPLAY], 0, 0, 0)
    g.call(g.GLX, "XCloseDisplay", properties[g.GLX_DISPLAY])
    with pytest.raises(cl.Error):
        hand("Acquire", queue, shared).wait()


def test_glx_display_may_close_before_the_context_is_released():
    under_xvfb(sys.executable, "-c", "import test_opengl; test_opengl.close_the_display_first()")


def test_particles_are_drawn_where_the_kernel_put_them():
    assert "1152 of 1152 particles are in place" in under_xvfb(BUILD / "examples/particles", "40")


def test_place_counts_the_data_that_is_shared(tmp_path):
    command = [BUILD / "bin/weft", "place", "--json", "-o", tmp_path / "plan", BUILD / "examples/particles", "40"]
    flows = [(flow["from"], flow["to"][0]) for flow in json.loads(under_xvfb(*command))["flows"]]
    assert (None, "orbit") in flows and ("orbit", None) in flows
