"""Every native function and operator of DML: its meaning in numpy, and the forms that try it.

A form is an expression, or statements that leave their result in R. operands.py says what its
other names stand for.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from tests.conformance import meanings as m


class Operation(NamedTuple):
    meaning: Callable
    forms: tuple
    # True if short binary fractions give an exact result, and "copies" if it only moves cells or
    # decides something, so that it never makes a zero into anything else.
    is_exact: bool | str


OPERATIONS = {}


def define(name, meaning, *forms, exact=True):
    """`f` in a form is the function's name, and `?` the operator."""
    forms = [
        f" {form}".replace(" f(", f" {name}(").replace("?", name).strip()
        for form in forms or ["f(A)"]
    ]
    OPERATIONS[name] = Operation(meaning, tuple(forms), exact)


def decide(name, meaning, *forms):
    define(name, meaning, *forms, exact="copies")


# Cell by cell

_MATRICES = ("A ? B", "A ? D", "D ? A", "A ? Z", "Z ? A", "A ? S", "A ? r", "A ? c", "A ? o")
_SCALARS = ("A ? 0", "0 ? A", "A ? 2", "1 ? A", "A ? -1", "A ? s", "s ? A", "A ? NaN", "s ? 2")
_BINARY = (*_MATRICES, *_SCALARS, "D ? colMaxs(A)", "D ? rowMins(A)")
_CALLS = tuple(f"f({form.replace(' ?', ',')})" for form in _BINARY)
_UNARY = ("f(A)", "f(s)")

define("+", m.cellwise(np.add), *_BINARY)
define("-", m.minus, *_BINARY, "-A", "-s")
define("*", m.cellwise(np.multiply), *_BINARY)
define("/", m.cellwise(np.divide), *_BINARY, "1 / (-A)", "1 / (A * -2)", exact=False)
define("^", m.cellwise(m.power), *_BINARY, "A ^ 0.5", "A ^ 3", "(A * -2) ^ -1", exact=False)
define("%%", m.cellwise(np.fmod), *_BINARY)
define("%/%", m.cellwise(lambda a, b: np.trunc(np.divide(a, b))), *_BINARY)
for sign, function in {
    **{"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal},
    **{"==": np.equal, "!=": np.not_equal},
}.items():
    decide(sign, m.cellwise(function), *_BINARY)
_LOGICAL = (*_MATRICES, "A ? TRUE", "FALSE ? A", "(s > 0) ? (s < 9)")
decide("&", m.cellwise(np.logical_and), *_LOGICAL)
decide("|", m.cellwise(np.logical_or), *_LOGICAL)
decide("!", np.logical_not, "!A", "!(s > 0)")
decide("xor", m.cellwise(np.logical_xor), *_CALLS[:8], "f(A, TRUE)")
for name, function in {"min": np.minimum, "max": np.maximum}.items():
    many = ("f(A, B, D)", "f(A, Z, S)", "f(Z, A, Z)", "f(A, s, B)", "f(1, A, -1)", "f(s, 1, 2)")
    decide(name, m.extreme(function), "f(A)", *_CALLS, *many)
for name, function in {"And": np.bitwise_and, "Or": np.bitwise_or, "Xor": np.bitwise_xor}.items():
    decide(f"bitw{name}", m.bitwise(function), "f(ceil(A), ceil(B))", "f(ceil(A), 5)", "f(6, 3)")
for name, function in {"bitwShiftL": np.left_shift, "bitwShiftR": np.right_shift}.items():
    forms = ("f(ceil(abs(A)), ceil(abs(B)))", "f(ceil(abs(A)), 1)", "f(9, ceil(abs(A)))")
    decide(name, m.bitwise(function, least=0), *forms)
decide(
    "ifelse",
    m.alike(np.where),
    *("f(A, B, D)", "f(A > 0, A, 2)", "f(S, 1, A)", "f(A, 1, -1)", "f(Z, D, A)", "f(D, A, B)"),
    *(
        "f(s > 0, A, B)",
        "f(s > 0, 1, A)",
        "f(s < 0, 1, A)",
        "f(TRUE, s, A)",
        "f(seq(1, nrow(w)), w, 2)",
        "f(s > 0, s, 2)",
    ),
)
decide("ppred", lambda a, b, sign: OPERATIONS[sign].meaning(a, b), 'f(A, 0, ">")', 'f(A, B, "<=")')


def _outer(column, row, sign):
    m.require(np.shape(column)[1:] == np.shape(row)[:1] == (1,) and column.size * row.size < 2e6)
    return OPERATIONS[sign].meaning(*np.broadcast_arrays(column, row))


define(
    "outer",
    _outer,
    *(f'f(A, t(D), "{sign}")' for sign in ("+", "-", "*", "<", ">=", "==", "!=")),
    *('f(c, A, "-")', 'f(A, r, "*")', 'f(rowSums(A), r, "<=")', 'f(c, colSums(A), "+")'),
    *('f(A, t(seq(1, 3)), ">")', 'f(o, r, "-")', 'f(c, o, "-")'),
)

for name, function in {
    **{"abs": np.abs, "sign": np.sign, "ceil": np.ceil, "floor": np.floor},
    "round": lambda x: np.floor(x + 0.5),
}.items():
    decide(name, function, *_UNARY, "f(A * 1e20)")
for name, function in {"is.na": np.isnan, "is.nan": np.isnan, "is.infinite": np.isinf}.items():
    decide(name, function)
for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "sqrt"):
    define(name, getattr(np, name), *_UNARY, exact=False)
for name in ("sin", "cos", "tan"):
    define(f"a{name}", getattr(np, f"arc{name}"), "f(A)", "f(s / 4)", exact=False)
define("log", m.log, *_UNARY, "f(A, 2)", "f(abs(A) + 1, 10)", "f(8, 2)", exact=False)
decide(
    "replace",
    m.replace,
    *(
        f"f(target=A, pattern={old}, replacement={new})"
        for old, new in ((0, 3), (1, 0), ("NaN", 0), ("Inf", "s"), (0, "NaN"))
    ),
)

# Aggregates

for whole, lines, function, exact in (
    ("sum", "Sums", np.sum, True),
    ("prod", "Prods", np.prod, False),
    ("mean", "Means", np.mean, False),
    ("var", "Vars", m.variance, False),
    ("sd", "Sds", m.deviation, False),
    (None, "Mins", np.min, "copies"),
    (None, "Maxs", np.max, "copies"),
):
    if whole:
        define(whole, m.of_matrices(function), exact=exact)
    define(f"row{lines}", m.along(function, 1), exact=exact)
    define(f"col{lines}", m.along(function, 0), exact=exact)
decide("rowIndexMax", m.last_index(np.argmax), "f(A)", "f(-abs(A))")
decide("rowIndexMin", m.last_index(np.argmin), "f(A)", "f(abs(A))")
define("trace", m.square(np.trace))
decide("nrow", m.of_matrices(len), "f(A)", "f(A + B)", "P = f(A[2:3, ]); seq(1, P)")
decide("ncol", m.of_matrices(lambda x: x.shape[1]))
decide("length", m.of_matrices(np.size))
define("cumsum", m.of_matrices(lambda x: np.cumsum(x, 0)))
define("rowcumsum", m.of_matrices(lambda x: np.cumsum(x, 1)))
define(
    "cumprod",
    m.of_matrices(lambda x: np.cumprod(x, 0)),
    "f(A)",
    "f(sign(D))",
    "f(cbind(w > 0, A))",
    exact=False,
)
decide("cummin", m.of_matrices(np.minimum.accumulate), "f(A)", "f(abs(A) + S)")
decide("cummax", m.of_matrices(np.maximum.accumulate), "f(A)", "f(-abs(A))")
define("cumsumprod", m.cumsumprod, "f(cbind(A, D / 4))", "f(cbind(D, sign(A)))", exact=False)
decide(
    "contains",
    m.contains,
    *(f"f(target=A, pattern={pattern})" for pattern in (0, 1, 77, "NaN", "r", "A[1, ]")),
)
decide("countDistinct", m.count_distinct, "f(A)", 'f(A, dir="r")', 'f(A, dir="c")')
decide("rowCountDistinct", lambda x: m.count_distinct(x, "r"))
decide("colCountDistinct", lambda x: m.count_distinct(x, "c"))
decide("unique", m.unique, "order(target= f(A))", "order(target= f(rbind(A, B)))")

# Statistics

define("median", m.median, "f(A)", "f(A, w)", "f(A, w - 1)")
define(
    "quantile",
    m.quantile,
    *("f(A, 0.25)", "f(A, 0.5)", "f(A, 1)", "f(A, 0)", "f(A, w, 0.75)", "f(A, seq(1, 7) / 8)"),
    "f(A, w, seq(1, 3) / 4)",
)
define("interQuartileMean", m.interquartile_mean, "f(A)", "f(A, w)", exact=False)
define(
    "cov",
    m.covariance,
    "f(A, B)",
    "f(A, D)",
    "f(D, A)",
    "f(A, B, w)",
    "f(A, D, w - 1)",
    exact=False,
)
define(
    "moment",
    m.moment,
    "f(A, 2)",
    "f(A, 3)",
    "f(A, 4)",
    "f(A, w - 1, 4)",
    "f(seq(1, nrow(w)), w, 2)",
    "f(A, w, 2)",
    "f(A, w, 3)",
    exact=False,
)
define(
    "aggregate",
    m.aggregate,
    *(
        f'f(target=A, groups=w, fn="{function}"{more})'
        for function in ("sum", "count", "mean", "variance", "min", "max")
        for more in ("", ", ngroups=3")
    ),
    'f(target=A, groups=w, fn="centralmoment", order="2")',
    'f(target=A, groups=w, weights=4 - w, fn="sum")',
    'f(target=A, groups=w, weights=4 - w, fn="mean")',
    exact=False,
)
define(
    "table",
    m.table,
    *("f(w, 1 + (A > 0))", "f(w, 4 - w, A)", "f(w, 1, A)", "f(w, 1 + (A > 0), 2.5)"),
    *("f(w, 4 - w, A, 2, 5)", "f(w, 1 + (A > 0), 4, 4)", "f(seq(1, nrow(w)), w)"),
    *("f(seq(1, nrow(w)), w, nrow(w), 4)", "f(w, seq(1, nrow(w)), 2, nrow(w))"),
    *("f(seq(1, nrow(A)), w, A)", "f(w, 2)", "f(w, 2, 0.5)", "f(seq(2, nrow(w) + 1), w)"),
    *("f(seq(nrow(w), 1), w)", "f(seq(1, nrow(w)), w, nrow(w), 2)", "f(seq(1, nrow(w)), w, 2, 3)"),
)
for suffix, name, given in (
    ("norm", "normal", "mean=1, sd=2"),
    ("exp", "exp", "rate=2"),
    ("chisq", "chisq", "df=3"),
    ("t", "t", "df=4"),
    ("f", "f", "df1=3, df2=5"),
):
    forms = (f"f(target=abs(s), {given})", f"f(target=abs(s), {given}, lower.tail=FALSE)")
    define(f"p{suffix}", m.distribution(name, "cdf"), *forms, exact=False)
    define(f"q{suffix}", m.distribution(name, "ppf"), f"f(target=0.3, {given})", exact=False)
define("cdf", m.distribution(None, "cdf"), 'f(target=s, dist="normal")', exact=False)
define("icdf", m.distribution(None, "ppf"), 'f(target=0.9, dist="t", df=7)', exact=False)

# Making and rearranging matrices

decide("t", m.of_matrices(np.transpose))
decide("rev", m.of_matrices(np.flipud))
decide("roll", m.roll, "f(A, 1)", "f(A, -2)", "f(A, 1003)")
decide("diag", m.diag)
_BOUND = ("f(A, B)", "f(Z, A)", "f(A, Z, D)", "f(list(A, D))")
decide("cbind", m.bind(1), *_BOUND, "f(A, c)", "f(c, A, c)")
decide("rbind", m.bind(0), *_BOUND, "f(A, r)", "f(r, A, r)")
decide("append", m.bind(1), "L = f(list(D), A); as.matrix(L[2])")
decide(
    "matrix",
    m.matrix,
    *("f(A, rows=ncol(A), cols=nrow(A))", "f(A, rows=length(A), cols=1)"),
    *("f(A, rows=1, cols=length(A))", "f(A, rows=ncol(A), cols=nrow(A), byrow=FALSE)"),
    *(f"f(seq(1, 3030), rows={shape})" for shape in ("3, cols=1010", "1010, cols=3, byrow=FALSE")),
    *(
        "f(s, rows=nrow(A), cols=2)",
        "f(NaN, rows=2, cols=ncol(A))",
        'f("1 0 -2 3", rows=2, cols=2)',
    ),
)
define(
    "seq",
    m.seq,
    *("f(1, nrow(A))", "f(nrow(A), 1)", "f(0, nrow(A), 2)", "f(s, -3, -0.5)", "f(0, 0.3, 0.1)"),
    *("f(0, nrow(A) / 10, 0.1)", "f(nrow(A) * 0.3, 0, -0.3)", "f(nrow(A), 1) * c"),
)
decide(
    "order",
    m.order,
    *(
        f"f(target=A, by={by}, decreasing={down}, index.return={index})"
        for by in (1, "ncol(A)", 'matrix("2 1", rows=1, cols=2)')
        for down in ("FALSE", "TRUE")
        for index in ("FALSE", "TRUE")
    ),
    *(
        f'f(target=cbind(w, A[, 1]), by=matrix("2 1", rows=1, cols=2){more})'
        for more in ("", ", decreasing=TRUE", ", index.return=TRUE")
    ),
    "f(target=A * -1.5, by=1, index.return=TRUE)",
)
decide(
    "removeEmpty",
    m.remove_empty,
    *('f(target=A, margin="rows")', 'f(target=A, margin="cols")'),
    *('f(target=A, margin="rows", select=c > 0)', 'f(target=A, margin="cols", select=r > 0)'),
    *('f(target=A, margin="rows", select=c > 9)', 'f(target=A, margin="rows", empty.return=FALSE)'),
    *('f(target=diag(A), margin="rows")', 'f(target=A, margin="rows", select=w - 2)'),
    'f(target=A, margin="cols", select=r)',
)
_TRIANGLES = [
    f"f(target=A, diag={a}, values={b})" for a in ("TRUE", "FALSE") for b in ("TRUE", "FALSE")
]
decide("lower.tri", m.triangle(np.tril, -1), *_TRIANGLES)
decide("upper.tri", m.triangle(np.triu, 1), *_TRIANGLES)
# The oracle itself knows indexing.
decide(
    "[",
    None,
    *("A[1, ]", "A[, ncol(A)]", "A[nrow(A), 1]", "A[2:nrow(A), ]", "A[, 2:3]", "A[2:3, 2:3]"),
    *("A[990:1010, ]", "A[, 1001:1040]", "A[1:nrow(A), 1:ncol(A)]", "as.scalar(A[nrow(A), 1])"),
    *("R = A; R[nrow(A), ] = r", "R = A; R[, 1] = c", "R = A; R[1, ncol(A)] = s"),
    *("R = A; R[1, 1] = 0", "R = D; R[2:nrow(A), ] = A[1:(nrow(A) - 1), ]"),
    *("R = Z; R[, 2:ncol(A)] = A[, 1:(ncol(A) - 1)]", "R = A; R[2:3, ] = Z[1:2, ]"),
    *("R = A; R[990:1010, ] = D[1:21, ]", "R = A; R[1:nrow(A), 1:ncol(A)] = B"),
)

# Linear algebra

define(
    "%*%",
    m.product,
    *("A ? t(B)", "t(A) ? B", "t(A) ? A", "A ? t(A)", "A ? t(r)", "t(c) ? A", "t(A) ? c", "A ? V"),
    *("t(U) ? A", "t(D) ? A", "t(A) ? S", "t(A) ? Z", "A ? B", "A ? r", "c ? A", "r ? t(A)"),
)
_DEFINITE = "t(A) %*% A + diag(matrix(1, rows=ncol(A), cols=1))"
_REGULAR = {"needs_full_rank": True}
define("solve", m.factorised(m.solve, **_REGULAR), "f(A, c)", f"f({_DEFINITE}, t(r))", exact=False)
define(
    "inv", m.factorised(m.square(np.linalg.inv), **_REGULAR), "f(A)", f"f({_DEFINITE})", exact=False
)
define(
    "det",
    m.factorised(m.square(np.linalg.det)),
    "f(A)",
    "f(A / 1e12) * 1e12 ^ nrow(A)",
    exact=False,
)
define("cholesky", m.positive_definite(np.linalg.cholesky), f"f({_DEFINITE})", exact=False)
define("sqrtMatrixJava", m.positive_definite(linalg.sqrtm), f"f({_DEFINITE})", exact=False)
# A factor's signs are free, so these forms ask for what is not.
define(
    "eigen",
    m.symmetric(m.eigen),
    *("[R, P] = f(t(A) %*% A)", "[L, P] = f(t(A) %*% A); P %*% diag(L) %*% t(P)"),
    exact=False,
)
define(
    "svd",
    m.factorised(m.svd),
    "[P, R, Q] = f(A)",
    "[P, L, Q] = f(A); P %*% L %*% t(Q)",
    exact=False,
)
define("qr", m.factorised(linalg.qr, **_REGULAR), "[P, Q] = f(A); abs(Q)", exact=False)
define(
    "lu",
    m.factorised(m.square(m.lu), **_REGULAR),
    "[P, L, Q] = f(A); t(P) %*% L %*% Q",
    exact=False,
)
_PARTS = "[P, Q] = f({}); cbind(P, Q)".format
define("fft", m.fourier(np.fft.fft2), _PARTS("A"), exact=False)
define("ifft", m.fourier(np.fft.ifft2), _PARTS("A"), _PARTS("A, B"), exact=False)
define("fft_linearized", m.fourier(np.fft.fft), _PARTS("A"), exact=False)
define("ifft_linearized", m.fourier(np.fft.ifft), _PARTS("A"), exact=False)
define(
    "einsum",
    m.einsum,
    *('f("ij,kj->ik", A, B)', 'f("ij,ij->i", A, B)', 'f("ij,ij->", A, D)', 'f("ij->ji", A)'),
    *(
        'f("ij,ik->jk", A, U)',
        'f("ij->j", A)',
        'f("ij,ji->ij", A, B)',
        'f("ii->", A)',
        'f("ij,jk->i", A, V)',
    ),
)

# Neural networks. Each row is an image with one channel, two pixels high.

_IMAGES = "input_shape=[nrow(A), 1, 2, ncol(A) / 2], stride=[1, 1], padding=[{0}, {0}]".format
_FILTERS = 'matrix("1 -2 0 3 2 1 1 -1", rows=2, cols=4)'
_CONVOLVED = f"{_IMAGES(1)}, filter_shape=[2, 1, 2, 2]"
_POOLED = f"{_IMAGES(0)}, pool_size=[2, 2]"
define("conv2d", m.conv2d, f"f(A, {_FILTERS}, {_CONVOLVED})")
_OUTER = f"conv2d(B, {_FILTERS}, {_CONVOLVED})"
define("conv2d_backward_filter", m.conv2d_backward_filter, f"f(A, {_OUTER}, {_CONVOLVED})")
define("conv2d_backward_data", m.conv2d_backward_data, f"f({_FILTERS}, {_OUTER}, {_CONVOLVED})")
for name, forward in {"max": m.pool(np.max, -np.inf), "avg": m.pool(np.mean, 0)}.items():
    define(f"{name}_pool", forward, f"f(A, {_POOLED})", f"f(A, {_IMAGES(1)}, pool_size=[2, 2])")
    define(
        f"{name}_pool_backward",
        m.pool_backward(forward),
        f"f(A, avg_pool(D, {_POOLED}), {_POOLED})",
    )
define("bias_add", m.bias(np.add), "f(A, t(r))", "f(A, seq(1, 2))")
define("bias_multiply", m.bias(np.multiply), "f(A, t(r))", "f(A, seq(1, 2))")
define(
    "lstm",
    m.lstm,
    *(
        "[P, Q, L, M, N] = f(A, matrix(seq(1, 8) / 8, rows=2, cols=4), t(seq(1, 4)) / 4, c, c / 2, "
        f"{sequences}); cbind(P, Q)"
        for sequences in ("TRUE", "FALSE")
    ),
    exact=False,
)

# Other types

decide("as.scalar", m.as_scalar, "f(A)", "L = list(A, s); f(L[2])")
decide("as.matrix", m.as_matrix, "f(s)")
decide("as.double", m.of_scalars(float), "f(s)", "f(s > 0)")
decide("as.integer", m.of_scalars(np.trunc), "f(s)", "f(-s)")
decide("as.logical", m.of_scalars(bool), "f(s)")
decide("as.frame", m.of_matrices(m.Frame), "as.matrix( f(A))", "L = f(A); as.matrix(L[1, ])")
decide("list", lambda *items: list(items), "L = f(D, A); as.matrix(L[2])")
decide(
    "remove",
    lambda items, place: (items[: int(place) - 1] + items[int(place) :], [items[int(place) - 1]]),
    "[L, M] = f(list(D, A, B), 2); as.matrix(L[2]) - as.matrix(M)",
)
decide("toString", lambda x, **layout: x, "A")
decide("exists", None, "P = A; P + as.double( f(P))")
# It needs a function, so only programs try it.
OPERATIONS["eval"] = Operation(None, (), True)

# What has no meaning in numpy, and why.
UNPAIRED = {
    "They take frames of text": (
        *("applySchema", "colnames", "detectSchema", "dropInvalidLength", "dropInvalidType"),
        *("freplicate", "getCategoricalMask", "map", "tokenize", "transformapply"),
        *("transformcolmap", "transformdecode", "transformencode", "transformmeta", "valueSwap"),
    ),
    "Their result is random or approximate": (
        *("rand", "sample", "time", "countDistinctApprox", "rowCountDistinctApprox"),
        *("colCountDistinctApprox", "quantize_compress"),
    ),
    "They steer the runtime, or tell of it": (
        *("autoDiff", "compress", "decompress", "evalList", "lineage", "local", "paramserv"),
        *("typeof", "as.list"),
    ),
    "The runtime has them for GPUs only, or not at all": (
        *("batch_norm2d", "batch_norm2d_backward", "interQuantile", "range"),
    ),
    "numpy has nothing like them": ("lstm_backward", "rowClassMeet", "stft"),
}
