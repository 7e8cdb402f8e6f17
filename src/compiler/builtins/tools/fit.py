"""Fits the maths library's polynomials, and prints library/real/coefficients.h.

Needs mpmath. Run it only to change a fit, and pass its output through clang-format.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp  # type: ignore[import-not-found,import-untyped,unused-ignore]

mp.mp.prec = 400
Real = Any
Function = Callable[[Real], Real]
PRECISIONS = {32: 24, 64: 53}
GRID_POINTS = 200
ITERATIONS = 12
PI_WORDS = 19


@dataclass
class Fit:
    """P such that head(x) + factor(x) * P(x) is near function(x), in relative terms."""

    name: str
    formula: str
    terms: dict[int, int]  # for each size of real that uses the fit
    interval: tuple[Real, Real]
    function: Function
    head: Function
    factor: Function


def of_root(function: Function) -> Function:
    """An odd function, as a function of z = x^2, divided by x."""
    return lambda z: function(mp.sqrt(z)) / mp.sqrt(z)


def scaled_erfc(scale: int, centre: int) -> Function:
    def function(u: Real) -> Real:
        v = u + centre
        a = v / (1 - v / scale)
        return mp.erfc(a) * mp.exp(a * a) * (1 + a / scale)

    return function


def around_zero(radius: Real) -> tuple[Real, Real]:
    return -radius, radius


def one(_: Real) -> Real:
    return 1


def zero(_: Real) -> Real:
    return 0


def same(x: Real) -> Real:
    return x


def square(x: Real) -> Real:
    return x * x


HALF_LN2 = mp.log(2) / 2 * 1.004
MANTISSA = (mp.sqrt(0.5) - 1, mp.sqrt(2) - 1)
ATANH = (0, (3 - 2 * mp.sqrt(2)) ** 2)
OCTANT = (0, (mp.pi / 4 * 1.03) ** 2)

# fmt: off
FITS = [
    Fit("EXP", "exp(r) = 1 + r + r^2 P(r)", {32: 5, 64: 10}, around_zero(HALF_LN2), mp.exp, lambda r: 1 + r, square),
    Fit("EXPM1", "expm1(r) = r + r^2 P(r)", {32: 5, 64: 11}, around_zero(HALF_LN2), mp.expm1, same, square),
    Fit("EXP2", "2^r = 1 + r P(r)", {32: 6, 64: 11}, around_zero(0.5), lambda r: 2**r, one, same),
    Fit("EXP10", "10^r = 1 + r P(r)", {32: 6, 64: 11}, around_zero(HALF_LN2 / mp.log(10)), lambda r: 10**r, one, same),
    Fit("LOG", "log(1 + f) = f + f^2 P(f)", {32: 9}, MANTISSA, mp.log1p, same, square),
    Fit("LOG", "2 atanh(s) = s (2 + z P(z)), z = s^2", {64: 7}, ATANH,
        of_root(lambda s: 2 * mp.atanh(s)), lambda _: 2, same),
    Fit("LONG_LOG", "2 atanh(s) = s (2 + 2/3 z + z^2 P(z)), z = s^2", {32: 3, 64: 7}, ATANH,
        of_root(lambda s: 2 * mp.atanh(s)), lambda z: 2 + 2 * z / 3, square),
    Fit("SIN", "sin(r) = r (1 + z P(z)), z = r^2", {32: 3, 64: 6}, OCTANT, of_root(mp.sin), one, same),
    Fit("COS", "cos(r) = 1 + z P(z), z = r^2", {32: 4, 64: 7}, OCTANT, lambda z: mp.cos(mp.sqrt(z)), one, same),
    Fit("ATAN", "atan(t) = t (1 + z P(z)), z = t^2", {32: 8, 64: 19}, (0, 1), of_root(mp.atan), one, same),
    Fit("ERF", "erf(x) = x P(x^2)", {32: 6, 64: 12}, (0, 1), of_root(mp.erf), zero, one),
    Fit("ERFC", "erfc(a) = exp(-a^2) t (1 + v P(v)), t = 1 / (1 + a / 2), v = a t", {32: 9}, (0, 10.1 / 6.05),
        scaled_erfc(2, 0), one, same),
    Fit("ERFC", "erfc(a) = exp(-a^2) t P(a t - 2), t = 1 / (1 + a / 4)", {64: 22}, (-2, 27.3 / 7.825 - 2),
        scaled_erfc(4, 2), zero, one),
    Fit("GAMMA", "1 / gamma(1 + f) = 1 + f P(f)", {64: 16}, around_zero(0.5), lambda f: mp.rgamma(1 + f), one, same),
    Fit("STIRLING", "gamma(x) = x^(x - 1/2) exp(-x) P(1 / x)", {64: 9}, (1 / 200, 1 / 12),
        lambda w: mp.gamma(1 / w) * mp.exp(1 / w) * w ** (1 / w - 0.5), zero, one),
    Fit("NATIVE_EXP2", "2^r = 1 + r P(r)", {32: 5}, around_zero(0.5), lambda r: 2**r, one, same),
    Fit("NATIVE_LOG2", "log2(1 + f) = f P(f)", {32: 7}, MANTISSA, lambda f: mp.log(1 + f, 2), zero, same),
    Fit("NATIVE_SIN", "sin(r) = r (1 + z P(z)), z = r^2", {32: 4}, (0, (mp.pi / 2) ** 2), of_root(mp.sin), one, same),
]
# fmt: on


def least_squares(grid: list[Real], targets: list[Real], weights: list[Real], terms: int) -> list[Real]:
    powers = [weights]
    for _ in range(2 * terms - 2):
        powers.append([power * x for power, x in zip(powers[-1], grid, strict=True)])
    moments = [mp.fsum(power) for power in powers]
    matrix = mp.matrix([moments[row : row + terms] for row in range(terms)])
    return list(mp.lu_solve(matrix, mp.matrix([mp.fdot(power, targets) for power in powers[:terms]])))


def solve(fit: Fit, bits: int) -> tuple[list[Real], Real]:
    """The coefficients, and their largest error."""
    low, high = map(mp.mpf, fit.interval)
    grid = [low + (high - low) * mp.sin(mp.pi / 2 * (i + 0.5) / GRID_POINTS) ** 2 for i in range(GRID_POINTS)]
    targets = [(fit.function(x) - fit.head(x)) / fit.factor(x) for x in grid]
    scales = [abs(fit.factor(x) / fit.function(x)) for x in grid]

    def errors(coefficients: list[Real]) -> list[Real]:
        return [abs(mp.polyval(coefficients[::-1], x) - t) * s for x, t, s in zip(grid, targets, scales, strict=True)]

    # Lawson's iteration moves weight to where the error is largest, which leads to the minimax polynomial.
    weights = [scale**2 for scale in scales]
    for _ in range(ITERATIONS):
        worst = errors(least_squares(grid, targets, weights, fit.terms[bits]))
        largest = max(worst)
        weights = [weight * error / largest for weight, error in zip(weights, worst, strict=True)]

    # Round one coefficient at a time and fit the rest again, so that they make up for the rounding.
    coefficients: list[Real] = []
    rest = targets
    for terms in range(fit.terms[bits], 0, -1):
        lowest = least_squares(grid, rest, weights, terms)[0]
        with mp.workprec(PRECISIONS[bits]):
            coefficients.append(+lowest)
        rest = [(target - coefficients[-1]) / x for x, target in zip(grid, rest, strict=True)]
        weights = [weight * x * x for x, weight in zip(grid, weights, strict=True)]
    return coefficients, max(errors(coefficients))


def literal(value: Real, bits: int) -> str:
    mantissa, exponent = float(value).hex().split("p")
    return f"{mantissa.rstrip('0')}p{exponent}{'f' if bits == min(PRECISIONS) else ''}"


def main() -> None:
    print("/* Made by tools/fit.py. Coefficients rise in degree. Errors are relative, in exact arithmetic. */")
    print("#pragma once")
    with mp.workprec(64 * (PI_WORDS + 1)):
        words = [int(mp.ldexp(2 / mp.pi, 64 * (i + 1))) % 2**64 for i in range(PI_WORDS)]
    print(f"\n#define TWO_OVER_PI_WORDS {', '.join(f'{word:#018x}' for word in words)}")
    for bits in PRECISIONS:
        print(f"\n#if REAL_BITS == {bits}")
        for fit in FITS:
            if bits in fit.terms:
                coefficients, error = solve(fit, bits)
                print(f"/* {fit.formula}, within 2^{float(mp.log(error, 2)):.1f} */")
                print(f"#define {fit.name}_COEFFICIENTS {', '.join(literal(c, bits) for c in coefficients)}")
        print("#endif")


if __name__ == "__main__":
    main()
