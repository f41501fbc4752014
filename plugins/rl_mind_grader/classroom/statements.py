"""Working out which of a notebook's top-level statements a function needs.

The rest is never run: a demonstration, a long training, `input()`, `exit()` or `%pip install`.
"""

import ast
import builtins
import functools
import re
import symtable
import warnings
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


@dataclass(frozen=True)
class Statement:
    """`alters` are the names whose objects it may change, as `table[0] = 1` does."""

    node: ast.stmt
    binds: frozenset[str]
    needs: frozenset[str]
    alters: frozenset[str]

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)

    @property
    def is_stub(self) -> bool:
        return isinstance(self.node, DEFINITIONS) and _is_unwritten(self.node)


@dataclass(frozen=True)
class Code:
    """A cell as plain Python. If it cannot be parsed, `error` says why."""

    source: str
    statements: tuple[Statement, ...] = ()
    error: str | None = None

    def defines(self, name: str) -> bool:
        return any(name in s.binds and not s.is_stub for s in self.statements)


@functools.lru_cache(maxsize=256)  # most cells are the same in every submission
def parse(source: str) -> Code:
    with warnings.catch_warnings(action="ignore"):
        try:
            try:
                tree = ast.parse(source)
            except SyntaxError:
                tree = ast.parse(source := _without_ipython_syntax(source))
            return Code(source, tuple(map(_analyse, tree.body)))
        except UNPARSABLE as error:
            line = (getattr(error, "text", None) or "").strip()[:200]
            return Code(source, error=f"{type(error).__name__}: {error}" + (line and f"\n  {line}"))


def _without_ipython_syntax(source: str) -> str:
    from IPython.core.inputtransformer2 import TransformerManager

    source = re.sub(r"\A\s*%%(time|capture|prun)\b.*", "", source)  # these do run their cell
    try:
        return str(TransformerManager().transform_cell(source))
    except Exception:
        return source


def _analyse(node: ast.stmt) -> Statement:
    if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
        return Statement(node, frozenset("*"), frozenset(), frozenset())
    scope = symtable.symtable(ast.unparse(node), "<cell>", "exec")
    binds = {s.get_name() for s in scope.get_symbols() if s.is_assigned() or s.is_imported()}
    needs = {s.get_name() for s in scope.get_symbols() if s.is_referenced()}
    needs.update(_globals_within(scope))
    return Statement(node, frozenset(binds), frozenset(needs), frozenset(_altered_by(node)))


def _globals_within(scope: symtable.SymbolTable) -> Iterator[str]:
    for inner in scope.get_children():
        yield from (symbol.get_name() for symbol in inner.get_symbols() if symbol.is_global())
        yield from _globals_within(inner)


def _altered_by(node: ast.AST) -> Iterator[str]:
    target = None
    match node:
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            target = node.value
        case ast.Expr(value=ast.Call(func=ast.Attribute() as method)):
            target = method.value
    while isinstance(target, ast.Attribute | ast.Subscript):
        target = target.value
    if isinstance(target, ast.Name):
        yield target.id
    if not isinstance(node, DEFINITIONS):
        for child in ast.iter_child_nodes(node):
            yield from _altered_by(child)


def _is_unwritten(definition: ast.stmt) -> bool:
    """A function that has only its stub, or a class with such a method."""
    body = getattr(definition, "body", [])
    body = [s for s in body if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))]
    if isinstance(definition, ast.ClassDef):
        return any(isinstance(s, DEFINITIONS) and _is_unwritten(s) for s in body)
    return len(body) == 1 and ast.unparse(body[0]).startswith("raise NotImplementedError")


def imported_modules(nodes: Iterable[ast.stmt]) -> Iterator[str]:
    """Anywhere within them. `from a import b` gives "a.b" too, since `b` may be a module."""
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def statements_imported(nodes: Iterable[ast.stmt], files: Mapping[str, str]) -> list[ast.stmt]:
    """Those of the modules among `files` (source by path) that `nodes` import, at any remove."""
    unread = {
        path.removesuffix(".py").replace("/", ".").removesuffix(".__init__"): source
        for path, source in files.items()
    }
    found: list[ast.stmt] = []
    pending = list(imported_modules(nodes)) if files else []
    while pending:
        if (source := unread.pop(pending.pop(), None)) is not None:
            statements = [statement.node for statement in parse(source).statements]
            found += statements
            pending += imported_modules(statements)
    return found


def needed_statements(
    cells: Sequence[Code],
    names: Iterable[str],
    n_before_test: int,
    ignored: Container[tuple[int, int]],
) -> list[tuple[int, int]]:
    """(cell, statement) numbers, in the order to run them.

    A name means what it would at the test cell. One that is defined only further down, as
    happens when cells are run out of order, is taken from there. A stub never replaces work.
    """
    statements = {
        (cell, number): statement
        for cell, code in enumerate(cells)
        for number, statement in enumerate(code.statements)
        if (cell, number) not in ignored
    }
    chosen: set[tuple[int, int]] = set()
    pending, seen = {"*", *names}, set()
    while pending:
        seen.add(name := pending.pop())
        binding = [at for at, statement in statements.items() if name in statement.binds]
        binding = [at for at in binding if not statements[at].is_stub] or binding
        above = [at for at in binding if at[0] < n_before_test]
        binding = above if above or hasattr(builtins, name) else binding
        if binding and not any(statements[at].is_import for at in binding):
            last_cell = n_before_test - 1 if above else binding[-1][0]
            binding += [
                at for at, s in statements.items() if name in s.alters and at[0] <= last_cell
            ]
        chosen.update(binding)
        pending.update(*(statements[at].needs - seen for at in binding))
    late_imports = {at for at in chosen if at[0] >= n_before_test and statements[at].is_import}
    return sorted(late_imports) + sorted(chosen - late_imports)
