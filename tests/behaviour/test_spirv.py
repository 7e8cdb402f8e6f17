"""Programs from SPIR-V."""

import os
import subprocess
import sys

import numpy as np
import pyopencl as cl
import pytest
from program_support import from_binary, result
from support import default_queue, launch, unset
from test_build import binary_of

pytestmark = pytest.mark.isolated

HEAD = """
    OpCapability Addresses
    OpCapability Kernel
    OpCapability Linkage
    OpCapability Int64
    OpCapability Int16
    %std = OpExtInstImport "OpenCL.std"
    OpMemoryModel Physical64 OpenCL
    """
TYPES = """
    %void = OpTypeVoid
    %bool = OpTypeBool
    %short = OpTypeInt 16 0
    %int = OpTypeInt 32 0
    %long = OpTypeInt 64 0
    %ids = OpTypeVector %long 3
    %input = OpTypePointer Input %ids
    %pointer = OpTypePointer CrossWorkgroup %int
    %signature = OpTypeFunction %void %pointer
    %unary = OpTypeFunction %int %int
    %one = OpConstant %int 1
    """


def assemble_text(text, version):
    command = ["spirv-as", "--target-env", f"spv{version}", "-o", "-", "-"]
    return subprocess.run(command, input=text.encode(), stdout=subprocess.PIPE, check=True).stdout


def assemble(decorations, declarations, body, version="1.0", interface=""):
    """A module whose kernel `k` runs `body` on its argument %out."""
    text = f"""{HEAD} OpEntryPoint Kernel %k "k" {interface}\n{decorations} {TYPES} {declarations}
        %k = OpFunction %void None %signature
        %out = OpFunctionParameter %pointer
        %entry = OpLabel
        {body}
        OpReturn
        OpFunctionEnd"""
    return assemble_text(text, version)


def program_of(module):
    return cl.Program(default_queue().context, module)


def test_each_version_computes_with_built_ins():
    body = """
        %all = OpLoad %ids %global_id
        %index = OpCompositeExtract %long %all 0
        %narrow = OpUConvert %int %index
        %value = OpExtInst %int %std u_max %narrow %one
        %place = OpInBoundsPtrAccessChain %pointer %out %index
        OpStore %place %value"""
    parts = "OpDecorate %global_id BuiltIn GlobalInvocationId", "%global_id = OpVariable %input Input", body
    for version in ["1.0", "1.1", "1.2", "1.3", "1.4"]:
        program = from_binary(program_of(assemble(*parts, version, "%global_id")).build().binaries[0])
        assert launch(program.k, (37,), (16,), unset(37)).tolist() == [1, *range(1, 37)]


def test_module_in_the_other_byte_order():
    module = np.frombuffer(assemble("", "", "OpStore %out %one"), np.uint32).byteswap().tobytes()
    program = cl.Program(cl._cl._create_program_with_il(default_queue().context, module))
    assert result(program.build()) == 1


def test_specialization_constants():
    decorations = "OpDecorate %flag SpecId 1  OpDecorate %small SpecId 2  OpDecorate %large SpecId 3"
    declarations = """
        %flag = OpSpecConstantTrue %bool
        %small = OpSpecConstant %short 7
        %large = OpSpecConstant %long 0x500000000
        %half = OpConstant %long 32"""
    body = """
        %high = OpShiftRightLogical %long %large %half
        %first = OpUConvert %int %small
        %second = OpUConvert %int %high
        %value = OpSelect %int %flag %first %second
        OpStore %out %value"""
    module = assemble(decorations, declarations, body)

    def specialized(*constants):
        program = cl._cl._create_program_with_il(default_queue().context, module)
        for number, value in constants:
            program.set_specialization_constant(number, value)
        return result(cl.Program(program).build())

    assert specialized() == 7
    assert specialized((2, np.uint16(1)), (2, np.uint16(65535))) == 65535
    assert specialized((1, np.uint8(0))) == 5
    assert specialized((1, np.uint8(0)), (3, np.uint64(9 << 32))) == 9
    with pytest.raises(cl.Error, match="INVALID_SPEC_ID"):
        specialized((4, np.uint8(0)))
    with pytest.raises(cl.Error, match="INVALID_VALUE"):
        specialized((2, np.uint32(0)))


def test_variable_keeps_its_value():
    body = "%old = OpLoad %int %total  %new = OpIAdd %int %old %old  OpStore %total %new  OpStore %out %new"
    program = program_of(assemble("", "%total = OpVariable %pointer CrossWorkgroup %one", body)).build()
    assert [result(program) for _ in range(3)] == [2, 4, 8]


def test_null_scalars_and_decorations_with_strings():
    body = "%value = OpISub %int %zero %one  OpStore %out %value"
    module = assemble('OpDecorateString %out UserSemantic "x"', "%zero = OpConstantNull %int", body, "1.4")
    assert result(program_of(module).build()) == -1


def test_link_with_opencl_c():
    declaration = "%f = OpFunction %int None %unary  %x = OpFunctionParameter %int  OpFunctionEnd"
    body = "%value = OpFunctionCall %int %f %one  OpStore %out %value"
    module = assemble('OpDecorate %f LinkageAttributes "f" Import', declaration, body)
    with pytest.raises(cl.Error, match="'f' is used but never defined"):
        program_of(module).build()
    units = [program_of(module).compile(), program_of("int f(int x) { return x + 41; }").compile()]
    assert result(cl.link_program(default_queue().context, units)) == 42


def test_bad_modules_are_refused():
    module = assemble("", "", "OpStore %out %one")
    for damaged in [module[:12], module[:-1], module[:-12], module[:20] + bytes(8)]:
        with pytest.raises(cl.Error, match="INVALID_VALUE"):
            program_of(damaged)
    with pytest.raises(cl.Error, match="spirv-val refused"):
        program_of(assemble("", "", "OpStore %one %out")).build()


def test_crash_of_the_translator_is_a_build_error(tmp_path):
    translator = tmp_path / "llvm-spirv-22"
    translator.write_text("#!/bin/sh\necho last words >&2\nkill -ABRT $$\n")
    translator.chmod(0o755)
    os.environ["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    with pytest.raises(cl.Error, match="crashed on the module\nlast words"):
        program_of(assemble("", "", "OpStore %out %one")).build()


def test_a_translator_that_lacks_memory_names_the_limit(tmp_path):
    translator = tmp_path / "llvm-spirv-22"
    script = "import os\ntry:\n  while True: bytes(1 << 30)\nexcept MemoryError: os.abort()\n"
    translator.write_text(f"#!{sys.executable}\n{script}")
    translator.chmod(0o755)
    os.environ |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "WEFT_COMPILE_MIB": "500"}
    with pytest.raises(cl.Error, match="WEFT_COMPILE_MIB"):
        program_of(assemble("", "", "OpStore %out %one")).build()


def test_an_integer_read_follows_the_image_s_signedness():
    """SPIR-V 1.0 has one instruction for read_imagei and read_imageui."""
    text = """OpCapability Addresses OpCapability Kernel OpCapability ImageBasic
        OpMemoryModel Physical64 OpenCL OpEntryPoint Kernel %k "k"
        %void = OpTypeVoid %int = OpTypeInt 32 0 %int2 = OpTypeVector %int 2 %int4 = OpTypeVector %int 4
        %pointer = OpTypePointer CrossWorkgroup %int4 %image = OpTypeImage %void 2D 0 0 0 0 Unknown ReadOnly
        %signature = OpTypeFunction %void %pointer %image %origin = OpConstantNull %int2
        %k = OpFunction %void None %signature %out = OpFunctionParameter %pointer %in = OpFunctionParameter %image
        %entry = OpLabel %texel = OpImageRead %int4 %in %origin OpStore %out %texel OpReturn OpFunctionEnd"""
    kernel = program_of(assemble_text(text, "1.0")).build().k
    texel = np.uint8([1, 127, 128, 255])
    for name, expected in [("UNSIGNED_INT8", texel), ("SIGNED_INT8", texel.view(np.int8))]:
        layout = cl.ImageFormat(cl.channel_order.RGBA, getattr(cl.channel_type, name))
        image = cl.create_image(default_queue().context, cl.mem_flags.COPY_HOST_PTR, layout, (1, 1), hostbuf=texel)
        assert launch(kernel, (1,), None, unset(4), image).tolist() == expected.tolist()


def remainder_module():
    declarations = """
        %float = OpTypeFloat 32
        %pair = OpTypeVector %float 2
        %huge = OpConstant %float 0x1p100
        %seven = OpConstant %float 7
        %sevens = OpConstantComposite %pair %seven %seven"""
    body = """
        %given = OpLoad %int %out
        %minus_one = OpConvertSToF %float %given
        %x = OpFMul %float %huge %minus_one
        %xs = OpCompositeInsert %pair %x %sevens 1
        %rests = OpFRem %pair %xs %sevens
        %rest = OpCompositeExtract %float %rests 1
        %whole = OpConvertFToS %int %rest
        OpStore %out %whole"""
    return assemble("", declarations, body)


def test_a_remainder_is_exact():
    assert result(program_of(remainder_module()).build()) == -(2**100 % 7)


def test_weft_build_takes_a_module(tmp_path):
    (tmp_path / "k.spv").write_bytes(remainder_module())
    assert result(from_binary(binary_of("k.spv", "-t", "x86-64,aarch64,sm_90"))) == -(2**100 % 7)
