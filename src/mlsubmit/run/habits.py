"""The DML way for what R, numpy and Python have taught."""

import re


def _by_word(table: dict[str, str]) -> dict[str, str]:
    return {word: hint for words, hint in table.items() for word in words.split()}


FILTER_ROWS = 'removeEmpty(target=X, margin="rows", select=X[, 1] > 2) keeps the rows that match'
TO_SCALAR = "x[i, j] is a 1 x 1 matrix, and as.scalar(x[i, j]) its value"
_BY_AXIS = "use rowSums, colMeans, rowMaxs and their like"
_NO_NAMES = "a matrix has no names: use a column's number, or choose columns with --columns"
_A_VECTOR = 'a vector is a matrix: matrix("1 2 3", rows=3, cols=1), or seq(1, 3)'
_A_LOOP = "write for (i in 1:n) { ... }"
_A_FUNCTION = "write f = function(Matrix[Double] X, Double k) return (Double y) { y = ... }"
_A_LIBRARY = 'builtins need no import; for a file, write source("lib.dml") as lib'
_NO_NAN = "replace(target=X, pattern=NaN, replacement=0) takes missing values out"

FUNCTIONS = _by_word(
    {
        "paste paste0 str format sprintf": 'join text with +, or write print("%.2f", x)',
        "cat message printf": "use print()",
        "c array vector": _A_VECTOR,
        "dim shape size": "use nrow(X) and ncol(X)",
        "len": "use nrow(X) for the rows, and length(X) for all cells",
        "apply sapply lapply sweep": f"{_BY_AXIS}, or a loop over X[i, ]",
        "zeros ones rep full numeric": "matrix(0, rows=n, cols=m) is filled with one value",
        "eye identity": "the identity is diag(matrix(1, rows=n, cols=1))",
        "range arange seq_len seq_along linspace": "seq(1, n) is a column; for loops write 1:n",
        "rnorm randn": 'use rand(rows=n, cols=1, pdf="normal")',
        "runif random": "use rand(rows=n, cols=1)",
        "sort argsort": "use order(target=X, by=1), with index.return=TRUE for the positions",
        "argmax argmin": "use rowIndexMax(t(x)) or rowIndexMin(t(x))",
        "which where subset filter": f"ifelse(X > 2, a, b) chooses cells, and {FILTER_ROWS}",
        "any all": "use sum(condition) > 0, or sum(!condition) == 0",
        "std": "use sd(), which divides by n - 1",
        "dot matmul crossprod": "the matrix product is %*%",
        "transpose": "use t()",
        "reshape": "use matrix(X, rows=n, cols=m)",
        "concatenate hstack vstack": "use cbind() or rbind()",
        "head tail": "take rows with X[1:5, ]",
        "names rownames": _NO_NAMES,
        "pow": "the power is ^",
        "int float": "use as.integer() or as.double()",
        "library require": _A_LIBRARY,
        "return": "assign to the result that the signature names; the function runs to its end",
    }
)
WORDS = _by_word(
    {
        "T True true": "write TRUE",
        "F False false": "write FALSE",
        "NA nan": "a missing value is NaN",
        "inf": "write Inf",
        "NULL None": "there is no null; use NaN, or matrix(0, rows=0, cols=n) for an empty matrix",
    }
)
# Patterns for a line that does not parse, with its strings emptied. The first that fits counts.
_SYNTAX = {
    r"\.shape\b": FUNCTIONS["dim"],
    r"\.T\b": "the transpose is t(X)",
    r"\bna\.rm\b": _NO_NAN,
    r"\bwhich\.m(ax|in)\b": FUNCTIONS["argmax"],
    r"\bis\.null\b": "exists(x) tells whether x has been assigned",
    r"\bset\.seed\b|random\.seed\b": "run the job with --seed, or give rand() a seed=",
    r"\bas\.numeric\b": "use as.double(), or as.scalar() for a cell",
    r"^\s*(import|from)\b": _A_LIBRARY,
    r"\b(np|numpy|math)\.\w": "functions have no prefix: write sum(X), exp(X) and so on",
    r"\b(?!(as|is|lower|upper)\.)[A-Za-z]\w*\.[a-z]\w*\(": "no methods: write sum(X) for X.sum()",
    r"\b(axis|keepdims|MARGIN)\s*=": _BY_AXIS,
    r"\bdef\b|\blambda\b.*:|\bfunction\s*\(\s*\w+\s*[,)=]": _A_FUNCTION,
    r"\breturn\b(?!\s*\(\s*\w+(\[\w+\])?\s+\w)": FUNCTIONS["return"],
    r"\b(break|next|continue)\b": "a loop cannot be left early: put the condition in a while or if",
    r"\belif\b": "write else if",
    r"\bfor\s+\w|\bin\s+(?!seq\()[a-z_]+\([^:]*$": _A_LOOP,
    r"\w(?<!else)\s+if\s+[^(].*\belse\b": "write ifelse(condition, a, b)",
    r"\b(if|while)\s+[^\s(]": "write if (condition) { ... }",
    r"\b(and|or|not)\b": "write & for and, | for or, and ! for not",
    r"\*\*": FUNCTIONS["pow"],
    r"//": "whole division is %/%, and a comment begins with #",
    r"[-*/]=|\+\+|--\s*(;|$)": "write x = x - 1; only += has a short form",
    r"\]\s*\[": "write X[i, j]",
    r"\[\s*:|,\s*:|:\s*[,\]]": "X[, 1] takes all rows, and a range needs both ends: X[2:nrow(X), ]",
    r"\[[^\]]*\bc\(": "an index is one number or one range; join single columns with cbind()",
    r"(=|<-|\bmatrix\()\s*\w+\s*:\s*\w": "1:n is only for loops and indices; use seq(1, n)",
    r"(^|;)\s*\w+\s*,\s*\w+[\w\s,]*=": "several results need brackets: [a, b] = f(X)",
    r"\bn(row|col)\s*=": "write matrix(data, rows=n, cols=m)",
    r"(^|;)\s*\w+\s*$": "to see a value, write print(X)",
}


def for_syntax(line: str) -> str | None:
    return next((hint for pattern, hint in _SYNTAX.items() if re.search(pattern, line)), None)


def for_index(line: str) -> str:
    """For an index that is no number."""
    if re.search(r'\[[^\]]*""', line):
        return _NO_NAMES
    if re.search(r"\[[^=]*([<>]|[!=]=).*\]\s*(=(?!=)|<-)", line):
        return "there are no masks: write X = ifelse(X > 2, 0, X)"
    return f"give a range or one number, as in as.scalar(v[1, 1]); {FILTER_ROWS}"
