"""As much of OpenGL, EGL, GLX and cl_khr_gl_sharing as the tests need, through ctypes."""

import ctypes
import os
from ctypes import byref, c_int, c_size_t, c_void_p

import numpy as np
import pyopencl as cl

OPENCL, EGL, GLX = (ctypes.CDLL(name) for name in ("libOpenCL.so.1", "libEGL.so.1", "libGL.so.1"))
GL_CONTEXT, EGL_DISPLAY, GLX_DISPLAY = 0x2008, 0x2009, 0x200A

ARRAY_BUFFER, RENDERBUFFER, FRAMEBUFFER, COLOR_ATTACHMENT, COLOR = 0x8892, 0x8D41, 0x8D40, 0x8CE0, 0x1800
TEXTURE_1D, TEXTURE_2D, TEXTURE_3D, TEXTURE_1D_ARRAY, TEXTURE_2D_ARRAY = 0x0DE0, 0x0DE1, 0x806F, 0x8C18, 0x8C1A
TEXTURE_RECTANGLE, TEXTURE_BUFFER, CUBE_MAP, CUBE_MAP_NEGATIVE_Y = 0x84F5, 0x8C2A, 0x8513, 0x8518
RED, RG, RGBA, RED_INTEGER, RGBA_INTEGER = 0x1903, 0x8227, 0x1908, 0x8D94, 0x8D99
BYTE, UNSIGNED_BYTE, SHORT, INT, FLOAT, HALF_FLOAT = 0x1400, 0x1401, 0x1402, 0x1404, 0x1406, 0x140B
R8, RGB8, RGBA8, SRGB8_ALPHA8, RGBA8_SNORM = 0x8229, 0x8051, 0x8058, 0x8C43, 0x8F97
RG16F, RGBA32F, R32I, RGBA16I = 0x822F, 0x8814, 0x8235, 0x8D88


def call(library, name, *arguments, result=c_int):
    """Every integer is passed at the width of a pointer, and an array as its address."""
    function = getattr(library, name)
    function.restype = result
    values = (each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments)
    return function(*(c_size_t(value) if isinstance(value, int) else value for value in values))


def gl(name, *arguments, result=c_int):
    value = call(GLX, f"gl{name}", *arguments, result=result)
    assert GLX.glGetError() == 0, name
    return value


def ints(*values):
    return np.array(values, np.int32)


def generate(kind, target):
    """A new Buffer, Texture, Renderbuffer or Framebuffer, bound."""
    name = ints(0)
    gl(f"Gen{kind}s", 1, name)
    gl(f"Bind{kind}", target, int(name[0]))
    return int(name[0])


def open_egl(embedded=False):
    """Makes a context of Mesa's software renderer current, and returns the properties that name it."""
    os.environ["LIBGL_ALWAYS_SOFTWARE"] = "1"
    surfaceless, major_version, end = 0x31DD, 0x3098, 0x3038
    display = call(EGL, "eglGetPlatformDisplay", surfaceless, 0, 0, result=c_void_p)
    assert call(EGL, "eglInitialize", display, 0, 0)
    assert call(EGL, "eglBindAPI", 0x30A0 if embedded else 0x30A2)
    context = call(EGL, "eglCreateContext", display, 0, 0, ints(major_version, 3, end), result=c_void_p)
    assert call(EGL, "eglMakeCurrent", display, 0, 0, context)
    for alignment in (0x0CF5, 0x0D05):
        gl("PixelStorei", alignment, 1)
    return {GL_CONTEXT: context, EGL_DISPLAY: display}


def open_glx():
    display = call(GLX, "XOpenDisplay", 0, result=c_void_p)
    config = call(GLX, "glXChooseFBConfig", display, 0, ints(0), ints(0), result=ctypes.POINTER(c_void_p))[0]
    context = call(GLX, "glXCreateNewContext", display, config, 0x8014, 0, 1, result=c_void_p)
    assert call(GLX, "glXMakeContextCurrent", display, 0, 0, context)
    return {GL_CONTEXT: context, GLX_DISPLAY: display}


class Refused(Exception):
    """Holds OpenCL's code."""


def create(name, *arguments):
    code = c_int()
    handle = call(OPENCL, name, *arguments, byref(code), result=c_void_p)
    if code.value:
        raise Refused(code.value)
    return handle


def sharing_queue(properties):
    platform = cl.get_platforms()[0]
    listed = np.array([cl.context_properties.PLATFORM, platform.int_ptr, *sum(properties.items(), ()), 0], np.uintp)
    device = np.array([platform.get_devices()[0].int_ptr], np.uintp)
    return cl.CommandQueue(cl.Context.from_int_ptr(create("clCreateContext", listed, 1, device, 0, 0), retain=False))


def share(queue, kind, *details, flags=cl.mem_flags.READ_WRITE):
    """`kind` is Buffer, Texture or Renderbuffer."""
    handle = create(f"clCreateFromGL{kind}", queue.context.int_ptr, flags, *details)
    return cl.MemoryObject.from_int_ptr(handle, retain=False)


def hand(verb, queue, *objects, wait_for=()):
    """`verb` is Acquire or Release. Returns the event."""
    handles, waits = (np.array([each.int_ptr for each in group], np.uintp) for group in (objects, wait_for))
    event = c_void_p()
    lists = (len(handles), handles if objects else 0, len(waits), waits if wait_for else 0)
    if code := call(OPENCL, f"clEnqueue{verb}GLObjects", queue.int_ptr, *lists, byref(event)):
        raise Refused(code)
    return cl.Event.from_int_ptr(event.value, retain=False)
