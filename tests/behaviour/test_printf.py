"""What kernels print."""

import numpy as np
import pytest
from support import build, launch, stdout_to, unset


def printed(path, body, items=1, *, results=None):
    source = f"""
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global int *results, global char *word) {{ int i = get_global_id(0); {body} }}"""
    kernel, word = build(source, "-w").k, np.frombuffer(b"weft\0", np.int8).copy()
    with stdout_to(path / "printed"):
        launch(kernel, (items,), None, unset(items) if results is None else results, word)
    return (path / "printed").read_text()


def test_conversions_follow_c_and_the_length_modifiers(tmp_path):
    calls = {
        r'"%hhd %hu %zu %td", 200, -1, (size_t)1 << 40, (ptrdiff_t)-5': "-56 65535 1099511627776 -5",
        r'"%#o|% d|%-4X|%.3d|%5c", 8, 7, 171, -2, 65': "010| 7|AB  |-002|    A",
        r'"%f %E %a", INFINITY, -1e-300, 0.75f': "inf -1.000000E-300 0x1.8p-1",
        r'"%.2f %v2hg", (half)0.5, (half2)(1, -2.5)': "0.50 1,-2.5",
        r'"%v16hhd", (char16)(-3)': ",".join(["-3"] * 16),
        r'"%5.1v4lf", (double4)(1, 2, 3, 4)': "  1.0,  2.0,  3.0,  4.0",
        r'"100%% %s %.2s|%-3s|", "%d é", "abc", ""': "100% %d é ab|   |",
        r'"%p", (global void *)0': "0x0",
    }
    body = "".join(f'printf({call}); printf("\\n");' for call in calls)
    assert printed(tmp_path, body).splitlines() == list(calls.values())


def test_each_active_work_item_prints_its_own_values_and_strings(tmp_path):
    body = (
        r"""char own[] = {'a' + i % 26, 0}; if (i % 3) printf("%d %s %s %s\n", i, i & 1 ? "odd" : "even", word, own);"""
    )
    expected = [f"{i} {'odd' if i & 1 else 'even'} weft {chr(97 + i % 26)}" for i in range(999) if i % 3]
    assert sorted(printed(tmp_path, body, 999).splitlines()) == sorted(expected)


@pytest.mark.isolated
def test_conversions_that_do_not_suit_their_arguments_are_printed_as_they_stand(tmp_path):
    body = 'printf("%s %n %f %99999999999d %d|%d %", 12345, results, 1, 2, 3);'
    assert printed(tmp_path, body) == "%s %n %f %99999999999d 3|%d %"


def test_a_full_buffer_gives_minus_one_and_only_whole_lines(tmp_path):
    results = unset(5000)
    lines = printed(tmp_path, f'results[i] = printf("%d {"x" * 4000}\\n", i);', 5000, results=results).splitlines()
    assert set(results) == {0, -1}
    assert sorted(lines) == sorted(f"{i} {'x' * 4000}" for i in np.flatnonzero(results == 0))
