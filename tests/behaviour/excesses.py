"""Sources that pass the compiler's limits, and the means to write more."""

DEEP = 100_000


def doubling(seed, levels=60):
    """Macros of which the last, M<levels>, expands to 2 ** levels copies of the seed."""
    return f"#define M0 {seed}\n" + "".join(f"#define M{i + 1} M{i} M{i}\n" for i in range(levels))


def kernel(body, before=""):
    return f"{before}\nkernel void k(global int *out) {{ int x = 3; {body}; *out = x; }}\n"


def nested(opening, core, closing="", depth=DEEP):
    return opening * depth + core + closing * depth


def calls(leaf, levels=60):
    """Functions of which the last, f<levels>, calls the first 2 ** levels times."""
    doubled = "".join(f"int f{i + 1}(int x) {{ return f{i}(f{i}(x)); }}" for i in range(levels))
    return f"int f0(int x) {{ {leaf}; return x + 1; }}{doubled}"


def loop(pragma, trips):
    return f"\n#pragma {pragma}\nfor (int i = 0; i < {trips}; i++) "


PASTING = "#define JOIN(a, b) a##b\n#define PASTE(a, b) JOIN(a, b)\n"
MACROS_WITHOUT_END = {
    "empty macro": doubling("") + "M60",
    "macro of statements": kernel("M60", doubling("x = x + 1;")),
    "macro of built-in calls": kernel("M60", doubling("x = convert_int4((float4)x).x;")),
    "macro of errors": kernel("M60", doubling("y = z;")),
    "macro of warnings": kernel("M60", doubling("x = 1 / 0;")),
    "macro of functions": PASTING + doubling("void PASTE(f, __COUNTER__)(void) {}") + "M60",
    "macro of long strings": doubling(f'"{"a" * 1000}"') + "constant char text[] = M60;",
    "macro in an initialiser": doubling("1,") + "constant int table[] = {M60};",
    "macro in #if": doubling("+1") + "#if M60\n#endif",
    "macro in a pragma": kernel(loop("unroll M60", 1), doubling("+1")),
    "macro in an unused argument": doubling("a") + "#define DROP(x)\n#define PASS(x) DROP(x)\nPASS(M60)",
    "macro that looks for files": doubling("+__has_include(<__COUNTER__>)") + "#if M60\n#endif",
    "doubled argument": kernel(nested("TWICE(", "x++;", ")", 60), "#define TWICE(x) x x"),
    "multiplied argument": kernel(nested("MANY(", "x++;", ")", 4), "#define MANY(x)" + " x" * 3000),
    "doubled name": PASTING + "#define TWICE(x) PASTE(x, x)\nint " + nested("TWICE(", "a", ")", 60),
    "nested macro calls": "#define SAME(x) x\n" + nested("SAME(", "", ")"),
}
HUGE_DATA = {
    "huge constant": kernel("x = table[*out]", "constant int table[1L << 32] = {1};"),
    "huge string": kernel("x = text[*out]", 'constant char text[4000000000] = "a";'),
    "far designator": "constant int table[] = {[2000000000] = 1};",
    "range designator": "constant int table[] = {[0 ... 100000000] = 1};",
}
HUGE_UNROLLING = {
    "unroll count": kernel(loop("unroll 1000000000", "*out") + "out[i] += i"),
    "nested unroll counts": kernel(loop("unroll 1000", 1000) * 3 + "out[i] += x++"),
    "nested full unrolling": kernel(loop("clang loop unroll(full)", 1000) * 3 + "out[i] += x++"),
}
HUGE_CODE = {"inlining for a barrier": kernel("x = f60(x)", calls("barrier(CLK_LOCAL_MEM_FENCE)"))}
TOO_LARGE = MACROS_WITHOUT_END | HUGE_DATA | HUGE_CODE
TOO_DEEP = {
    "parentheses": kernel("x = " + nested("(", "x", ")")),
    "parentheses in #if": f"#if {nested('(', '1', ')')}\n#endif",
    "braces": kernel(nested("{", "", "}")),
    "braces of an initialiser": kernel("int y = " + nested("{", "1", "}")),
    "subscripts": kernel("x = " + nested("out[", "x", "]")),
    "negations": kernel("x = " + nested("!", "x")),
    "casts": kernel("x = " + nested("(int)", "x")),
    "conditionals": kernel("x = " + nested("x ? 1 : ", "x")),
    "assignments": kernel(nested("x = ", "1")),
    "loops": kernel(nested("while (x) ", "x--")),
    "pointers": kernel("int " + nested("*", "p")),
    "structs": nested("struct {", "int a;", "} a;"),
}


def write_headers(folder):
    """Returns sources that include them without end, each with words of its error."""
    (folder / "self.h").write_text('#include "self.h"\n' * 2)
    (folder / "0.h").touch()
    for level in range(60):
        (folder / f"{level + 1}.h").write_text(f'#include "{level}.h"\n' * 2)
    with (folder / "huge.h").open("w") as file:
        file.truncate(100 << 20)
    errors = {"self.h": "#include nested too deeply", "60.h": "WEFT_SOURCE_MIB", "huge.h": "this file passes the size"}
    return {f'#include "{folder / name}"': error for name, error in errors.items()}
