"""Build options that change what a kernel does or tells."""

import numpy as np
import pyopencl as cl
import pytest
from support import AFFINE, build, default_queue, launch

HALVE = "kernel void k(global float *values) { values[get_global_id(0)] *= 0.5f; }"


def test_denormals_are_flushed_only_in_kernels_that_ask_for_it():
    def halved(program):
        return launch(program.k, (64,), None, np.full(64, 2.0**-126, np.float32)).view(np.uint32).tolist()

    flushing, queue = build(HALVE, "-cl-denorms-are-zero"), default_queue()
    assert halved(flushing) == [0] * 64
    assert halved(cl.Program(queue.context, [queue.device], flushing.binaries).build()) == [0] * 64
    assert halved(build(HALVE)) == [1 << 22] * 64
    assert (np.float32(2.0**-126) / np.float32(2)).view(np.uint32) == 1 << 22, "the host's own mode has changed"


def test_argument_info_needs_its_option():
    with pytest.raises(cl.Error, match="KERNEL_ARG_INFO_NOT_AVAILABLE"):
        build(AFFINE, "-DOFFSET=0").k.get_arg_info(0, cl.kernel_arg_info.NAME)
    assert build(AFFINE, "-DOFFSET=0", "-cl-kernel-arg-info").k.get_arg_info(0, cl.kernel_arg_info.NAME) == "out"
