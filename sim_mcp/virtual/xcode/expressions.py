"""The few Swift expressions that a test's assertions may hold."""

import ast
import operator
from typing import Any

from ..errors import NotModelled
from .swift import Json

_OPERATORS: dict[type, Any] = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}


class Evaluator:
    """Works out expressions of literals, `+`, `-`, `*` and calls of one-line functions."""

    def __init__(self, known: list[Json]) -> None:
        self._known = {function["name"]: function for function in known}
        self.called: set[str] = set()

    def values(self, text: str, variables: Json | None = None) -> list[Any]:
        """The value of each of some expressions between commas."""
        try:
            listed = ast.parse(f"[{text.removeprefix('return ')}]", mode="eval").body
            assert isinstance(listed, ast.List)
            names = {"true": True, "false": False} | (variables or {})
            return [self._value(node, names) for node in listed.elts]
        except (SyntaxError, KeyError):
            raise NotModelled("the Swift expression", text) from None

    def _value(self, node: ast.expr, names: Json) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return names[name]
            case ast.BinOp(left, sign, right):
                return _OPERATORS[type(sign)](self._value(left, names), self._value(right, names))
            case ast.Call(ast.Name(name), given):
                function, values = self._known[name], [self._value(each, names) for each in given]
                self.called.add(name)
                bound = dict(zip(function["parameters"], values, strict=True))
                return self.values(function["body"][-1][1], bound)[0]
        raise SyntaxError
