"""The text of docs/reference/api.md, from the signatures and docstrings of the public names."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator

import mlsubmit
from mlsubmit.advice.advise import Advice
from mlsubmit.advice.findings import Finding

_HEAD = """# Python reference

Written by `python -m tools.generate`. [The guide](../python.md) has examples. `**options` are the
[job options](cli.md#job-options), with the types listed there.
"""
Definition = ast.FunctionDef | ast.AsyncFunctionDef


def python_reference() -> str:
    public = [getattr(mlsubmit, name) for name in mlsubmit.__all__]
    things = [*sorted(public, key=inspect.isclass), Advice, Finding]
    sections = (f"\n## {each.__name__}\n\n```text\n{_stub(each)}\n```\n" for each in things)
    return _HEAD + "".join(sections)


def _stub(thing: object) -> str:
    """From the source, so that types read as they were written, on every Python."""
    node = ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]
    if isinstance(node, Definition):
        return _function(node)
    assert isinstance(node, ast.ClassDef)
    bases = f"({', '.join(map(ast.unparse, node.bases))})" * bool(node.bases)
    body = "\n".join(filter(None, (ast.get_docstring(node), *_members(node))))
    return f"class {node.name}{bases}\n{textwrap.indent(body, '    ')}".strip()


def _members(owner: ast.ClassDef) -> Iterator[str]:
    for node in owner.body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            yield "" if (text := ast.unparse(node)).startswith("_") else text
        elif isinstance(node, Definition):
            is_called = node.name == "__init__" and owner.name == "Session"
            yield _function(node) if is_called or not node.name.startswith("_") else ""


def _function(node: Definition) -> str:
    returns = ast.unparse(node.returns) if node.returns else "None"
    if any("property" in ast.unparse(each) for each in node.decorator_list):
        head = f"{node.name}: {returns}"
    else:
        parameters = re.sub(r"^self(, )?", "", ast.unparse(node.args))
        prefix = "async " * isinstance(node, ast.AsyncFunctionDef)
        head = f"{prefix}{node.name}({parameters}) -> {returns}"
    head = textwrap.fill(re.sub(r"(?<=: |> )'(.+?)'", r"\1", head), 96, subsequent_indent=" " * 8)
    return f"{head}\n{textwrap.indent(ast.get_docstring(node) or '', '    ')}".strip()
