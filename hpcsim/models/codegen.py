"""Kernel text for a typed potential, differentiated by SymPy. The user's text never reaches a compiler."""

import functools
import math
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import sympy

from hpcsim.errors import InputError
from hpcsim.models.expression import EDGES, FUNCTIONS, Expression
from hpcsim.models.interaction import PAIR_SIZES
from hpcsim.models.landscape import DIAMETER

R = sympy.Symbol("r", positive=True)


class _Exp(sympy.Function):
    """exp, kept whole: SymPy's own turns exp(80 - 80 r) into two factors at the ends of a float's range."""

    @classmethod
    def eval(cls, x: Any) -> Any:
        return sympy.exp(x) if x.is_number else None

    def fdiff(self, argindex: int = 1) -> Any:
        return self


class _Choose(sympy.Function):
    """The second argument where the first is positive, and else the third."""

    @classmethod
    def eval(cls, test: Any, first: Any, second: Any) -> Any:
        if test.is_comparable:
            return first if test > 0 else second
        return first if first == second else None

    def _eval_derivative(self, variable: Any) -> Any:
        test, first, second = self.args
        return _Choose(test, first.diff(variable), second.diff(variable))


_LIBRARY = SimpleNamespace(
    **{name: getattr(sympy, name) for name in FUNCTIONS} | {"exp": _Exp},
    abs=lambda a: _Choose(a, a, -a),
    min=lambda a, b: _Choose(a - b, b, a),
    max=lambda a, b: _Choose(a - b, a, b),
)


@functools.lru_cache(maxsize=64)
def kernel_text(expression: Expression, sizes: tuple[str, ...] = ()) -> str:
    """`potential`; or `sized_potential`, if some parameters stand for the pair's `sizes`."""
    own = {name: sympy.Symbol(f"sizes.{name}", positive=True) for name in PAIR_SIZES if name in sizes}
    energy = _symbolic(expression, {"r": R, **own})
    force = sympy.factor_terms(-sympy.diff(energy, R) / R)
    known = {R: "r", R**2: "r2", 1 / R: "inverse"}
    if not any(map(_needs_root, (energy, force))):
        known[R**-2] = "reciprocal(r2)"
    writer = _Writer(expression, known, (R, *own.values()))
    writer.lines.append("const F inverse = inv_sqrt(r2), r = r2 * inverse;")
    result = f"{{{writer.name(force)}, {writer.name(energy)}}}"
    if sizes:
        return writer.function("Pair sized_potential(F r2, const F* parameter, PairSizes sizes)", result)
    return writer.function("Pair potential(F r2, const F* parameter)", result)


@functools.lru_cache(maxsize=64)
def external_text(expression: Expression, takes_diameter: bool) -> str:
    place = {name: sympy.Symbol(f"x[{k}]") for k, name in enumerate(expression.variables)}
    given = place | {name: sympy.Symbol(f"edge[{k}]") for k, name in enumerate(EDGES[: len(place)])}
    if takes_diameter:
        given[DIAMETER] = sympy.Symbol("diameter")
    energy = _symbolic(expression, given)
    writer = _Writer(expression, {}, tuple(place.values()))
    forces = ", ".join(writer.name(-sympy.diff(energy, x)) for x in place.values())
    head = "Push external(const F* x, const F* edge, F diameter, const F* parameter)"
    return writer.function(head, f"{{{{{forces}}}, {writer.name(energy)}}}")


def _symbolic(expression: Expression, given: Mapping[str, Any]) -> Any:
    symbols = {name: sympy.Symbol(f"parameter[{k}]") for k, name in enumerate(expression.parameters)}
    energy = expression.evaluate(_LIBRARY, sympy.Float, {**symbols, **given})
    # Whole and half powers become exact only now, so that a tower of them is never worked out digit by digit.
    exact = {
        x: sympy.Rational(int(2 * x), 2)
        for x in energy.atoms(sympy.Float)
        if abs(x) <= 64 and float(2 * x) % 1 == 0
    }
    return energy.xreplace(exact)


def _needs_root(term: Any) -> bool:
    """Whether r appears other than in even powers."""
    if term.is_Pow and term.base == R and term.exp.is_even:
        return False
    return bool(term == R) or any(map(_needs_root, term.args))


class _Writer:
    """Gives each distinct subterm one line, in the vocabulary of lanes.cuh."""

    def __init__(self, expression: Expression, known: dict[Any, str], variables: tuple[Any, ...]) -> None:
        self.lines: list[str] = []
        self._names, self._variables, self._floored = known, variables, expression.takes_roots_of_zero

    def function(self, head: str, result: str) -> str:
        body = "".join(f"  {line}\n" for line in self.lines)
        return f'#include "potentials/pair.cuh"\nFN {head} {{\n{body}  return {result};\n}}'

    def name(self, term: Any) -> str:
        if term not in self._names:
            code = self._code(term)
            self._names[term] = f"t{len(self.lines)}"
            self.lines.append(f"const F {self._names[term]} = {code};")
        return self._names[term]

    def _code(self, term: Any) -> str:
        if term.is_number:
            if not (term.is_real and abs(term) < 1e38):
                raise InputError(
                    f"the potential holds the constant {sympy.N(term, 3)}, which is not a usable number"
                )
            return f"all_lanes({float(term):.9e}f)"
        if term.is_Symbol:
            return str(term)
        if term.is_Add or term.is_Mul:
            # What does not depend on r comes first, so that the compiler takes it out of the pair loop.
            parts = sorted(term.args, key=lambda part: part.has(*self._variables))
            return (" + " if term.is_Add else " * ").join(map(self.name, parts))
        if term.is_Pow:
            return self._power(*term.args)
        if term.func is _Choose:
            return "{} > 0.f ? {} : {}".format(*map(self.name, term.args))
        (x,) = term.args
        if term.func is _Exp:
            return f"pow2({self.name(x / math.log(2))})"
        if term.func is sympy.log:
            return f"logarithm({self.name(x)})"
        if term.func is sympy.tanh:
            grown = f"pow2(minimum({self.name(2 * x / math.log(2))}, all_lanes(64.f)))"
            return f"1.f - 2.f * reciprocal({grown} + 1.f)"
        if term.func in (sympy.sin, sympy.cos):
            return f"wave({self.name(x / math.tau)}, {str(term.func is sympy.sin).lower()})"
        raise InputError(f"the potential's derivative needs {term.func}, which kernels do not have")

    def _power(self, base: Any, exponent: Any) -> str:
        def power(k: Any) -> str:
            return self.name(sympy.Pow(base, k, evaluate=k == 1 or base == R))

        def positive() -> str:
            return f"maximum({self.name(base)}, all_lanes(1e-30f))" if self._floored else self.name(base)

        if exponent == -1:
            return f"reciprocal({self.name(base)})"
        if exponent == -sympy.S.Half:
            return f"inv_sqrt({positive()})"
        if exponent.is_Integer:
            k, sign = abs(int(exponent)), int(sympy.sign(exponent))
            part = 2 if base == R and k % 4 == 2 and k > 2 else 1 if k % 2 else k // 2
            return f"{power(sign * part)} * {power(sign * (k - part))}"
        if (2 * exponent).is_Integer:
            return f"{power(exponent + sympy.S.Half)} * {power(-sympy.S.Half)}"
        return f"pow2({self.name(exponent / math.log(2))} * logarithm({positive()}))"
