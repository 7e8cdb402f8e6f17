"""What the PTX of small kernels must say. Whether it computes the right values is for `make test-gpu`."""

import re

import pytest

from .compiler import PTXAS, ROOT, CompileError, Compiler, Variant

HOT = Variant(plain=True, buffers=True, local_size=(16, 16, 1), group_multiple=8)
COPY = "kernel void k(global int *out, global const int *in) { out[get_global_id(0)] = in[get_global_id(0)]; }"
LINEAR = 0x20 | 0x2  # CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP_TO_EDGE


@pytest.fixture(scope="module")
def compiler():
    with Compiler() as running:
        yield running


@pytest.fixture
def ptx(compiler):
    """Compiles a program's kernel `k`, and assembles it where ptxas is installed."""

    def compile_kernel(source, variant=None, options="-cl-std=CL3.0"):
        code = compiler.generate(compiler.build(source, options)["k"], variant or Variant())
        code.resources = code.assemble() if PTXAS else ""
        return code

    return compile_kernel


@pytest.mark.skipif(not PTXAS, reason="ptxas is not installed")
@pytest.mark.parametrize("path", sorted((ROOT / "bench/kernels").glob("*.cl")), ids=lambda path: path.stem)
def test_benchmark_kernels_stay_in_registers(ptx, path):
    code = ptx(path.read_text().replace("void run(", "void k("), HOT, "")
    assert re.findall(r"(\d+) bytes stack frame", code.resources)[0] == "0"


@pytest.mark.parametrize(("card", "target"), [(75, 75), (86, 86), (88, 87), (103, 100), (120, 120), (150, 120)])
def test_a_card_gets_the_newest_architecture_that_it_runs(ptx, card, target):
    assert f".target sm_{target}\n" in ptx(COPY, Variant(card)).text


def test_a_card_that_is_too_old_is_refused(ptx):
    with pytest.raises(CompileError, match="does not match"):
        ptx(COPY, Variant(61))


def test_only_memory_that_nothing_writes_is_read_through_the_non_coherent_cache(ptx):
    assert ".nc" not in ptx(COPY).text
    assert "ld.global.nc" in ptx(COPY, Variant(buffers=True)).text
    assert "ld.global.nc" in ptx(COPY.replace("*in", "*restrict in")).text
    assert "ld.global.nc" in ptx(COPY.replace("global const", "constant")).text
    assert ".nc" not in ptx("kernel void k(global int *both) { both[get_global_id(0)] = both[9]; }", HOT).text


def test_products_are_fused_only_within_an_expression(ptx):
    text = ptx("kernel void k(global float *p) { float t = p[0] * p[1]; p[2] = t + p[3]; p[4] += p[5] * p[6]; }").text
    assert [text.count(name) for name in ("mul.rn.f32", "add.rn.f32", "fma.rn.f32")] == [1, 1, 1]


def test_maths_is_approximate_or_flushed_only_on_request(ptx):
    source = "kernel void k(global float *p, global float2 *q) { p[0] = sqrt(p[1]) / p[2]; q[0] = exp(q[1]); }"
    assert not re.search(r"approx|ftz", ptx(source).text)
    relaxed = ptx(source, options="-cl-fast-relaxed-math").text
    assert all(name in relaxed for name in ("sqrt.approx", "div.approx", "ex2.approx"))
    assert "div.rn.ftz.f32" in ptx(source, options="-cl-denorms-are-zero").text


@pytest.mark.parametrize(
    ("statement", "instructions"),
    [
        ("atomic_fetch_add_explicit(g, 1, memory_order_relaxed)", r"atom.global.add"),
        ("atomic_fetch_add_explicit(g, 1, memory_order_acquire)", r"atom.global.add fence.acq_rel.gpu"),
        ("atomic_exchange_explicit(g, 1, memory_order_release)", r"fence.acq_rel.gpu atom.global.exch"),
        ("atomic_fetch_or(g, 1)", r"fence.sc.gpu atom.global.or fence.acq_rel.gpu"),
        ("atomic_fetch_or(l, 1)", r"fence.sc.cta atom.shared.or fence.acq_rel.cta"),
        ("atomic_load_explicit(g, memory_order_acquire)", r"ld.acquire.gpu.global"),
        ("atomic_store(g, 1)", r"fence.sc.gpu st.(release|relaxed).gpu.global"),
        ("int old = 0; atomic_compare_exchange_strong(g, &old, 1)", r"fence.sc.gpu atom.acquire.gpu.global.cas"),
        ("mem_fence(CLK_LOCAL_MEM_FENCE)", r"fence.acq_rel.cta"),
        ("mem_fence(CLK_GLOBAL_MEM_FENCE)", r"fence.acq_rel.gpu"),
    ],
)
def test_atomics_keep_their_order_and_scope(ptx, statement, instructions):
    text = ptx(f"kernel void k(global atomic_int *g, local atomic_int *l) {{ {statement}; }}").text
    found = re.findall(r"^\t((?:atom|fence|ld(?!.param)|st)\.[\w.]+?)(?:\.[bsu]32)?[\s;]", text, re.MULTILINE)
    assert re.fullmatch(instructions, " ".join(found))


@pytest.mark.parametrize("operation", ["sub", "min", "max"])
@pytest.mark.parametrize("place", ["g", "g + 1", "g + 2 * get_global_id(0)", "l + 2", "*p > 0 ? (atomic_half *)g : l"])
def test_an_atomic_update_of_a_half_is_computed_again_at_every_try(ptx, operation, place):
    source = f"""#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void k(global atomic_half *g, global half *p) {{
        local atomic_half l[4] __attribute__((aligned(8)));
        *p = atomic_fetch_{operation}({place}, *p);
    }}"""
    loop = re.search(
        r"^(\$\w+):\n((?:\t.*\n)*?)\t@%p\d+ bra\s+\1;", ptx(source, Variant(buffers=True)).text, re.MULTILINE
    )
    assert re.search(rf"\t{operation}[.\w]*\.f16.*\.cas\.b32", loop[2], re.DOTALL)


@pytest.mark.parametrize(
    ("body", "votes"),
    [
        ("while (atomic_cmpxchg(p, v, v + 1) != v) v++; v = SHUFFLE;", 0),
        ("for (int i = 0; i < n; i++) v += SHUFFLE;", 0),
        ("if (v) v = SHUFFLE;", 1),
        ("if (v || p[get_global_id(0) + 9]) v = SHUFFLE;", 1),
    ],
)
def test_lanes_vote_only_at_the_branches_that_decide_who_shuffles(ptx, body, votes):
    source = f"kernel void k(global int *p, int n) {{ int v = p[get_global_id(0)]; {body} p[get_global_id(0)] = v; }}"
    text = ptx(source.replace("SHUFFLE", "sub_group_shuffle(v, 3)")).text
    assert "activemask" not in text
    assert text.count("vote.sync") == votes
    assert all((mask == "-1") == (votes == 0) for mask in re.findall(r"shfl.* (\S+);", text))


def test_work_group_functions_combine_whole_warps(ptx):
    assert (
        ptx("kernel void k(global int *p) { p[get_global_id(0)] = work_group_reduce_add(*p); }").text.count("shfl") >= 5
    )


def test_no_sub_group_size_but_a_warps_can_be_required(ptx):
    ptx(f"__attribute__((intel_reqd_sub_group_size(32))) {COPY}")
    with pytest.raises(CompileError, match="other than 32"):
        ptx(f"__attribute__((intel_reqd_sub_group_size(16))) {COPY}")


def test_only_a_large_parameter_needs_a_newer_driver(ptx):
    source = "struct s { char c[SIZE]; }; kernel void k(global char *p, struct s s) { *p = s.c[*p]; }"
    assert ".version 7.8" in ptx(source, options="-DSIZE=3900").text
    assert ".version 8.1" in ptx(source, options="-DSIZE=4000").text


def test_a_narrow_store_takes_a_register_that_is_declared_an_integer(ptx):
    text = ptx("kernel void k(global uchar *p, float x) { *p = as_uint(x + x); }").text
    assert re.search(r"\.reg \.u32 (%\w+);.*st\.global\.b8.*, \1;", text)


def test_local_arrays_past_the_static_limit_go_to_dynamic_memory(ptx):
    source = """kernel void k(global int *p) {
        local int a[8000], b[8000];
        a[p[0]] = b[p[1]] = p[2];
        barrier(CLK_LOCAL_MEM_FENCE);
        p[3] = a[p[4]] + b[p[5]];
    }"""
    assert ptx(source).shared_bytes == 32000
    assert ptx(source.replace("8000", "4000")).shared_bytes == 0


def test_pointers_in_tables_and_structures_change_their_address_space(ptx):
    source = """constant int größe = 1, other = 2;
    constant int *constant table[] = {&größe, &other};
    struct holder { constant int *fixed; int *any; local int *shared; };
    __attribute__((noinline)) int total(struct holder h) { return *h.fixed + (to_local(h.any) ? *h.any : *h.shared); }
    kernel void k(global int *p, local int *l) {
        int own = 3, copied[] = {1, 2, 3, 4, 5};
        own += copied[p[3]]++ + copied[p[4]];
        struct holder all[] = {{table[p[0]], p, l}, {&other, &own, 0}, {&größe, l, l}};
        p[1] = total(all[p[2]]);
        printf("%d %s", own, "text");
    }"""
    for options in ("-cl-std=CL3.0", "-cl-std=CL3.0 -cl-opt-disable", "-cl-std=CL3.0 -g"):
        assert "isspacep.shared" in ptx(source, options=options).text


def test_only_linear_filters_of_suitable_images_use_textures(ptx):
    source = """float4 get(read_only image2d_t image, sampler_t how) { return read_imagef(image, how, (float2)3); }
    kernel void k(global float4 *p, sampler_t sampler, read_only image2d_t a, read_only image2d_t b) {
        *p = get(a, sampler) + get(b, sampler);
    }"""
    assert ptx(source, Variant(textures=0b1000, known=[(8, LINEAR), (12, 0)])).textures == [(3, LINEAR)]
    for variant in (Variant(textures=0b1100, known=[(8, 0x12), (12, 0)]), Variant(textures=0b1100), Variant()):
        code = ptx(source, variant)
        assert not code.textures
        assert "tex." not in code.text


def test_groups_are_merged_only_as_far_as_the_launch_allows(ptx):
    for multiple, groups in ((0, 1), (2, 2), (8, 8)):
        variant = Variant(plain=True, buffers=True, local_size=(64, 1, 1), group_multiple=multiple)
        code = ptx(COPY, variant)
        assert code.groups_per_block == code.text.count("st.global") == groups


@pytest.mark.parametrize(
    "statement",
    [
        "while (atomic_or(out, 0) < get_group_id(0)) {}",
        "if (in[get_group_id(0)]) barrier(CLK_GLOBAL_MEM_FENCE);",
        "l[get_local_id(0)] = 1;",
        'asm("mov.u32 %0, %%ctaid.x;" : "=r"(out[9]));',
    ],
)
def test_groups_that_may_wait_or_share_arguments_are_not_merged(ptx, statement):
    assert ptx(COPY.replace("*in) {", f"*in, local int *l) {{ {statement}"), HOT).groups_per_block == 1


def test_the_code_says_what_its_results_depend_on(ptx):
    source = "kernel void k(global int *p, int bound, int value) { if (ID(0) < bound) p[ID(0)] = value; }"
    code = ptx(source, options="-DID=get_global_id")
    assert (code.ignores_groups, code.decisive_arguments) == (1, 0b010)
    assert not ptx(source, options="-DID=get_local_id").ignores_groups


def test_inline_ptx_passes_through(ptx):
    source = """kernel void k(global float *f, global ulong *l, global ushort *h) {
        uint lane;
        asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
        asm volatile("mov.u64 %0, %clock64;" : "=l"(l[1]));
        asm("{ .reg .f16 t; mov.b16 t, %1; cvt.f32.f16 %0, t; }" : "=f"(f[lane]) : "h"(h[0]));
        asm volatile("shl.b64 %0, %0, %1;" : "+l"(l[0]) : "n"(3) : "memory");
    }"""
    text = ptx(source, options="").text
    assert all(
        re.search(line, text)
        for line in (r"%r\d+, %laneid;", r"cvt.f32.f16 %r\d+, t; }", r"%rd\d+, 3;", r"%rd\d+, %clock64;")
    )


def test_nvidias_options_are_accepted(ptx):
    options = "-cl-nv-verbose -cl-nv-opt-level=3 -cl-nv-arch sm_90 -cl-nv-maxrregcount"
    assert ".maxnreg 40" in ptx(COPY, options=f"{options}=40").text
    assert ".maxnreg 64" in ptx(COPY, options=f"{options} 200").text  # or 1,024 work-items would not fit
    for wrong in (options, f"{options}=many", "-cl-nv-unknown"):
        with pytest.raises(CompileError, match="unknown build option"):
            ptx(COPY, options=wrong)


def test_only_short_kernels_are_searched_for_products_that_follow_from_each_other(ptx):
    def products(count):
        steps = "".join(f"out[{i}] = (base + {i}) * step;" for i in range(count))
        text = ptx(f"kernel void k(global volatile uint *out, uint base, uint step) {{ {steps} }}").text
        return len(re.findall(r"\b(?:mul|mad)\.lo", text))

    assert products(10) < 5
    assert products(800) > 700
    assert products(11) < 5
