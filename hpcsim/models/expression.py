"""A typed potential, read as mathematics. It is parsed into a tree and walked, never executed."""

import ast
import functools
import math
import operator
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

FUNCTIONS = ("exp", "log", "sqrt", "sin", "cos", "tanh")
PIECEWISE = {"abs": 1, "min": 2, "max": 2}  # with their numbers of arguments; each can also name a parameter
COORDINATES, EDGES = ("x", "y", "z"), ("Lx", "Ly", "Lz")
_NUMPY = SimpleNamespace(
    **{name: getattr(np, name) for name in FUNCTIONS}, abs=np.abs, min=np.minimum, max=np.maximum
)
MAX_LENGTH, MAX_DEPTH = 400, 40
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


class Expression:
    """Numbers, names, pi, + - * / ** (or ^), brackets and functions. Anything else raises ValueError.

    It is a function of r, or of the coordinates and edges of a box with `dim` dimensions.
    """

    def __init__(self, text: str, dim: int = 0) -> None:
        self.variables = COORDINATES[:dim] if dim else ("r",)
        if len(text) > MAX_LENGTH:
            raise ValueError(f"the expression has {len(text)} characters; the limit is {MAX_LENGTH}")
        try:
            self._tree = ast.parse(" ".join(text.replace("^", "**").split()), mode="eval").body
        except SyntaxError as error:
            hint = "; 'lambda' cannot be a name" if "lambda" in text else "; write products with *"
            raise ValueError(f"{text!r} is not a formula ({error.msg}){hint}") from None
        names = self._check(self._tree, 0)
        if dim == 2 and (absent := sorted(names & {"z", "Lz"})):
            raise ValueError(f"{text!r} uses {absent[0]}, but dim = 2")
        if not names & set(self.variables):
            wanted = " or ".join(self.variables) if dim else "the distance r"
            raise ValueError(f"{text!r} does not depend on {wanted}")
        self.parameters = tuple(sorted(names - {*self.variables, *EDGES[:dim], "pi"}))
        calls = {ast.unparse(node.func) for node in ast.walk(self._tree) if isinstance(node, ast.Call)}
        self.takes_roots_of_zero = bool(dim or calls & PIECEWISE.keys())  # as in max(1 - r, 0)**2.5

    def _check(self, node: ast.expr, depth: int) -> set[str]:
        """The names under `node`."""
        if depth > MAX_DEPTH:
            raise ValueError(f"the expression is nested more than {MAX_DEPTH} deep")
        match node:
            case ast.Constant(value=int() | float() as value) if (
                type(value) is not bool and abs(value) < 1e30
            ):
                return set()
            case ast.Name(id=name) if name not in FUNCTIONS:
                return {name}
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return self._check(left, depth + 1) | self._check(right, depth + 1)
            case ast.UnaryOp(op, inner) if type(op) in _OPERATORS:
                return self._check(inner, depth + 1)
            case ast.Call(ast.Name(id=name), [inner], []) if name in FUNCTIONS:
                return self._check(inner, depth + 1)
            case ast.Call(ast.Name(id=name), arguments, []) if PIECEWISE.get(name) == len(arguments):
                return set().union(*(self._check(inner, depth + 1) for inner in arguments))
        raise ValueError(
            f"'{ast.unparse(node)}' is not allowed: use numbers, {', '.join(self.variables)}, named "
            f"parameters, + - * / ** and {', '.join(f'{name}(x)' for name in FUNCTIONS)}, "
            "abs(x), min(x, y), max(x, y)"
        )

    def numbers(self, names: Mapping[str, Any]) -> Any:
        """The value in NumPy. It is not a number wherever a kernel's would not be."""

        def through_logarithm(base: Any, exponent: Any) -> Any:
            return np.where(base >= 0 if self.takes_roots_of_zero else base > 0, base, np.nan) ** exponent

        return self.evaluate(_NUMPY, np.float64, names, through_logarithm)

    def evaluate(
        self,
        library: Any,
        number: Callable[[float], Any],
        names: Mapping[str, Any],
        named_power: Callable[[Any, Any], Any] = operator.pow,
    ) -> Any:
        """The value in a library (NumPy or SymPy) that has the functions and whose numbers `number` makes.

        `named_power` takes the powers that have a name in their exponent.
        """

        def walk(node: Any) -> Any:
            if isinstance(node, ast.Constant):
                return number(float(str(node.value)))
            if isinstance(node, ast.Name):
                return number(math.pi) if node.id == "pi" else names[node.id]
            if isinstance(node, ast.Call):
                return getattr(library, ast.unparse(node.func))(*map(walk, node.args))
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow) and self._check(node.right, 0):
                return named_power(walk(node.left), walk(node.right))
            operands = (node.left, node.right) if isinstance(node, ast.BinOp) else (node.operand,)
            return _OPERATORS[type(node.op)](*map(walk, operands))

        return walk(self._tree)


parse = functools.lru_cache(maxsize=64)(Expression)
