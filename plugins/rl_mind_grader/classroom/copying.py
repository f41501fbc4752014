"""Noticing an answer that was taken from the reference. This flags; it never changes a mark."""

import ast
import difflib
import inspect
import re
import textwrap
from collections.abc import Callable, Iterable
from typing import Any

from rl_mind_grader.classroom.statements import DEFINITIONS, UNPARSABLE

# A short function has few ways to be written, so that honest answers would match it.
MIN_TOKENS = 40
MIN_SIMILARITY = 0.9


class Originals:
    """The reference's source and the instructor's solution."""

    def __init__(self, reference: Callable[..., Any], solutions: Iterable[ast.stmt]):
        self.name = getattr(reference, "__name__", "")
        self.is_in_core = getattr(reference, "__module__", "").startswith("rl_mind.")
        self.texts = [("the instructor's solution", _tokens(node)) for node in solutions]
        try:
            source = textwrap.dedent(inspect.getsource(reference))
        except (OSError, TypeError):
            return
        self.texts.insert(0, ("the reference", _tokens(ast.parse(source).body[0])))

    def flag(self, statements: list[ast.stmt]) -> str | None:
        """Completes "The answer ...", given the statements that it needs."""
        text = "\n".join(map(ast.unparse, statements))
        used = rf"(from rl_mind\S* import .*|\.)\b{re.escape(self.name)}\b"
        if self.is_in_core and "rl_mind" in text and re.search(used, text):
            return f"seems to use the library's own {self.name}"
        for statement in statements:
            tokens = _tokens(statement) if isinstance(statement, DEFINITIONS) else []
            for origin, original in self.texts:
                matcher = difflib.SequenceMatcher(None, tokens, original, autojunk=False)
                tests = matcher.real_quick_ratio, matcher.quick_ratio, matcher.ratio
                if len(original) >= MIN_TOKENS and all(test() >= MIN_SIMILARITY for test in tests):
                    return f"is a near copy of {origin}"
        return None


def _tokens(definition: ast.stmt) -> list[str]:
    """Of the body, without what a copier would drop: docstrings, comments, argument checks."""
    try:
        body = "\n".join(map(ast.unparse, getattr(definition, "body", [])))
    except UNPARSABLE:
        return []
    body = re.sub(r"""(?ms)^ *(\"\"\".*?\"\"\"|'[^\n]*'|require_\w+\([^\n]*)$""", "", body)
    return re.findall(r"\w+|\S", body.replace(".detach()", ""))
