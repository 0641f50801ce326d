"""Find the edits of an inline Python script that rewrites files with string literals. The script is only parsed."""

import ast
import warnings

from ai_history.model.edits import Edit

MAX_TEXT_LENGTH = 1_000_000  # repeated concatenation grows exponentially


def list_python_edits(script: str) -> list[Edit]:
    """Return the literal replacements and writes of `script`, for the files that it opens."""
    if "write" not in script:
        return []
    visitor = _EditVisitor()
    try:
        with warnings.catch_warnings(action="ignore"):  # invalid escape sequences
            visitor.visit(ast.parse(script))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    return visitor.edits


class _EditVisitor(ast.NodeVisitor):
    """Follows the statements in order, and tracks the variables that have literal values."""

    def __init__(self) -> None:
        self.edits: list[Edit] = []
        self._pending_edits: list[Edit] = []  # replacements in text that has not been written yet
        self._values: dict[str, ast.expr] = {}
        self._functions: dict[str, ast.FunctionDef] = {}
        self._path = ""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        self._functions[node.name] = node

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        self._bind_target(node.targets[0], node.value)

    def visit_For(self, node: ast.For) -> None:
        sequence = self._resolve_name(node.iter)
        for element in sequence.elts if isinstance(sequence, ast.List | ast.Tuple) else [sequence]:
            self._bind_target(node.target, element)
            for statement in node.body:
                self.visit(statement)

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        texts = list(map(self._evaluate_text, node.args))
        if isinstance(node.func, ast.Name) and (function := self._functions.pop(name, None)):  # no recursion
            for parameter, argument in zip(function.args.args, node.args, strict=False):
                self._bind_target(ast.Name(parameter.arg), argument)
            for statement in function.body:
                self.visit(statement)
            self._functions[name] = function
        elif name in ("open", "Path") and texts:
            self._path = texts[0] or ""
        elif name == "replace" and len(texts) > 1 and texts[1] is not None:
            self._pending_edits.append(Edit("replacement", "", texts[1], texts[0] or "", len(texts) == 2))
        elif name in ("write", "write_text") and texts and isinstance(node.func, ast.Attribute):
            if getattr(node.func.value, "attr", "") in ("stdout", "stderr"):
                return
            path = self._evaluate_text(node.func.value) or self._path
            edits = [Edit("excerpt", "", texts[0])] if texts[0] else self._pending_edits
            self.edits += [edit._replace(path=path) for edit in edits if path]
            self._pending_edits = []

    def visit_BinOp(self, node: ast.BinOp | ast.AugAssign) -> None:
        """Record a literal that is spliced into the file's text, as in `text[:start] + "..." + text[end:]`."""
        self.generic_visit(node)
        operands = (node.left, node.right) if isinstance(node, ast.BinOp) else (node.target, node.value)
        texts = [text for text in map(self._evaluate_text, operands) if text is not None]
        if isinstance(node.op, ast.Add) and len(texts) == 1 and "\n" in texts[0].strip():
            self._pending_edits.append(Edit("excerpt", "", texts[0]))

    visit_AugAssign = visit_BinOp

    def _bind_target(self, target: ast.expr, value: ast.expr) -> None:
        value = self._resolve_name(value)
        if isinstance(target, ast.Name):
            text = self._evaluate_text(value)
            if text is not None or isinstance(value, ast.List | ast.Tuple):
                self._values[target.id] = value if text is None else ast.Constant(text)
            else:
                self._values.pop(target.id, None)
        elif isinstance(target, ast.Tuple) and isinstance(value, ast.List | ast.Tuple):
            for element_target, element in zip(target.elts, value.elts, strict=False):
                self._bind_target(element_target, element)

    def _resolve_name(self, node: ast.expr) -> ast.expr:
        return self._values.get(node.id, node) if isinstance(node, ast.Name) else node

    def _evaluate_text(self, node: ast.expr) -> str | None:
        match self._resolve_name(node):
            case ast.Constant(value=str(text)):
                return text
            case ast.Call(func=ast.Name(id="Path") | ast.Attribute(attr="Path"), args=[argument]):
                return self._evaluate_text(argument)
            case ast.BinOp(left=left, op=ast.Add() | ast.Div() as operator, right=right):
                prefix, suffix = self._evaluate_text(left), self._evaluate_text(right)
                if prefix is not None and suffix is not None and len(prefix) + len(suffix) < MAX_TEXT_LENGTH:
                    return prefix + "/" * isinstance(operator, ast.Div) + suffix
        return None
