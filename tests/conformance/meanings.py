"""The meanings that are more than a numpy function's name. Matrices have two dimensions."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg, special, stats

_LARGEST_FACTORISED = 60


class Invalid(Exception):
    """DML does not allow this, or it has no one result."""


class Frame(NamedTuple):
    cells: np.ndarray


def require(condition):
    if not condition:
        raise Invalid


def is_matrix(value):
    return isinstance(value, np.ndarray)


def is_boolean(value):
    return isinstance(value, bool | np.bool_)


def of_matrices(function):
    def meaning(*operands, **named):
        require(all(map(is_matrix, operands)))
        return function(*operands, **named)

    return meaning


def cellwise(function):
    """Only the right operand is repeated, and only if it has one row or one column."""

    def meaning(left, right):
        if is_matrix(left) and is_matrix(right):
            require(all(b in (a, 1) for a, b in zip(left.shape, right.shape, strict=True)))
        return function(left, right)

    return meaning


def alike(function):
    """Matrices of one shape, and scalars."""

    def meaning(*operands):
        require(len({each.shape for each in operands if is_matrix(each)}) <= 1)
        return function(*operands)

    return meaning


def bitwise(function, least=-30):
    def meaning(left, right):
        require(
            all(np.all((each % 1 == 0) & (least <= each) & (each < 24)) for each in (left, right))
        )
        return function(np.int64(left), np.int64(right))

    return cellwise(meaning)


def along(function, axis):
    return of_matrices(lambda x: np.expand_dims(function(x, axis=axis), axis))


def minus(left, right=None):
    return -left if right is None else cellwise(np.subtract)(left, right)


def extreme(function):
    def meaning(first, *more):
        if not more:
            return of_matrices(function.reduce)(first, axis=None)
        if len(more) == 1:
            return cellwise(function)(first, *more)
        return alike(lambda *each: function.reduce(np.broadcast_arrays(*each)))(first, *more)

    return meaning


def log(x, base=None):
    require(not is_matrix(base))
    return np.log(x) if base is None else np.log(x) / np.log(base)


@of_matrices
def product(left, right):
    require(left.shape[1] == len(right) and len(left) * right.shape[1] < 2e6)
    return left @ right


@cellwise
def times_skipping_zeros(left, right):
    return np.where((left == 0) | (right == 0), 0, left * right)


def prod_skipping_zeros(x, axis=None):
    return np.where((x == 0).any(axis), 0, np.prod(x, axis))


def power(base, exponent):
    """numpy takes a square root for a scalar 0.5, which differs at minus infinity."""
    return np.power(base, exponent + np.zeros(np.shape(base)))


def product_skipping_zeros(left, right):
    whole = product(left, right)
    for row, column in np.argwhere(np.isnan(whole)):
        whole[row, column] = times_skipping_zeros(left[[row]], right[:, [column]].T).sum()
    return whole


def variance(x, axis=None):
    """That of one value is 0."""
    count = x.size if axis is None else x.shape[axis]
    return np.var(x if count > 1 else np.zeros_like(x), axis=axis, ddof=min(1, count - 1))


def deviation(x, axis=None):
    return np.sqrt(variance(x, axis))


def last_index(function):
    def meaning(x):
        require(not np.isnan(x).any())
        return x.shape[1] - function(x[:, ::-1], axis=1, keepdims=True)

    return of_matrices(meaning)


def _sample(x, weights):
    """A column, with each value as often as its weight says."""
    require(is_matrix(x) and x.shape[1] == 1)
    if weights is None:
        return x.ravel()
    require(np.shape(weights) == x.shape and 0 < weights.sum() < 1e6)
    require(np.all((weights >= 0) & (weights % 1 == 0)))
    return np.repeat(x.ravel(), weights.ravel().astype(int))


def quantile(x, *weights_and_p):
    *weights, p = weights_and_p
    values = np.sort(_sample(x, *weights or [None]))
    require(np.all((p >= 0) & (p <= 1)) and np.shape(p)[1:] in ((), (1,)))
    # numpy's "averaged_inverted_cdf", which itself makes NaN of an infinite neighbour.
    low = np.quantile(np.arange(len(values)), p, method="inverted_cdf")
    high = len(values) - 1 - np.quantile(np.arange(len(values)), 1 - p, method="inverted_cdf")
    return np.where(np.isnan(values).any(), np.nan, (values[low] + values[high]) / 2)


def median(x, weights=None):
    return np.median(_sample(x, weights))


def interquartile_mean(x, weights=None):
    values = np.sort(np.repeat(_sample(x, weights), 4))
    return np.nan if np.isnan(values).any() else stats.trim_mean(values, 0.25)


def covariance(x, y, weights=None):
    require(np.shape(x) == np.shape(y) and len(_sample(x, weights)) > 1)
    return np.cov(_sample(x, weights), _sample(y, weights))[0, 1]


def moment(x, *weights_and_order):
    *weights, order = weights_and_order
    values = _sample(x, *weights or [None])
    return np.mean((values - values.mean()) ** order)


def aggregate(target, groups, fn, weights=None, ngroups=None, order=None):
    require(is_matrix(target) and np.shape(groups) == (len(target), 1))
    require(np.isfinite(groups).all() and (target.shape[1] == 1 or (ngroups and weights is None)))
    require({*groups.ravel()} == {*range(1, int(ngroups or min(groups.max(), 9)) + 1)})
    functions = {"sum": np.sum, "count": len, "mean": np.mean, "variance": variance}
    functions |= {"min": np.min, "max": np.max}
    function = functions.get(fn, lambda x: moment(x[:, None], int(order)))

    def of(rows, column):
        return function(_sample(column[rows, None], None if weights is None else weights[rows]))

    return np.array([[of(groups[:, 0] == g, each) for each in target.T] for g in np.unique(groups)])


def table(rows, columns, *more):
    weights, shape = (more[0] if len(more) % 2 else 1), more[-2:] if len(more) > 1 else None
    require(is_matrix(rows))
    rows, columns, weights = alike(np.broadcast_arrays)(rows, columns, weights)
    require(rows.shape[1] == 1)
    require(all(np.all((each >= 1) & (each < 3000) & (each % 1 == 0)) for each in (rows, columns)))
    height, width = map(int, shape or (rows.max(), columns.max()))
    require(height * width < 2e6)
    inside = (rows <= height) & (columns <= width) & ~np.isnan(weights)
    counts = np.zeros((height, width))
    np.add.at(counts, (np.int64(rows[inside]) - 1, np.int64(columns[inside]) - 1), weights[inside])
    return counts


def order(target, by=1, decreasing=False, index_return=False):
    require(is_matrix(target) and np.max(by) <= target.shape[1])
    keys = target[:, np.int64(np.ravel(by)) - 1].T
    places = np.lexsort(-keys[::-1] if decreasing else keys[::-1])
    return places[:, None] + 1 if index_return else target[places]


def remove_empty(target, margin, select=None, empty_return=True):
    require(is_matrix(target))
    x = target if margin == "rows" else target.T
    require(
        select is None or np.shape(select) == ((len(x), 1) if margin == "rows" else (1, len(x)))
    )
    kept = x[(x if select is None else select.reshape(-1, 1)).any(axis=1)]
    kept = np.zeros((1, x.shape[1])) if not len(kept) and empty_return else kept
    return kept if margin == "rows" else kept.T


def replace(target, pattern, replacement):
    require(is_matrix(target) and not is_matrix(pattern) and not is_matrix(replacement))
    return np.where(
        np.isnan(target) if np.isnan(pattern) else target == pattern, replacement, target
    )


def contains(target, pattern):
    require(is_matrix(target))
    if is_matrix(pattern):
        require(pattern.shape == (1, target.shape[1]))
        return (target == pattern).all(axis=1).any()
    return np.isnan(target).any() if np.isnan(pattern) else (target == pattern).any()


def count_distinct(x, dir="rc"):
    require(is_matrix(x))
    if dir == "rc":
        return len(np.unique(x))
    counts = np.array([[len(np.unique(line)) for line in (x if dir == "r" else x.T)]])
    return counts.T if dir == "r" else counts


def unique(x):
    """In no defined order, so the forms sort it."""
    require(is_matrix(x) and x.shape[1] == 1 and not np.isnan(x).any())
    return np.unique(x)[:, None]


def triangle(function, side):
    def meaning(target, diag=False, values=False):
        require(is_matrix(target))
        inside = function(np.ones(target.shape, bool), 0 if diag else side)
        return np.where(inside, target if values else 1, 0)

    return meaning


def matrix(data, rows, cols, byrow=True):
    shape = int(rows), int(cols)
    require(0 < shape[0] * shape[1] < 2e6 and shape == (rows, cols))
    if isinstance(data, str):
        return np.array(data.split(), float).reshape(shape)
    if not is_matrix(data):
        return np.full(shape, data)
    require(data.size == rows * cols)
    return data.reshape(shape, order="C" if byrow else "F")


def seq(start, end, step=None):
    require(not any(map(is_matrix, (start, end, step))))
    step = step or (1 if start <= end else -1)
    require(0 <= (end - start) / step < 4000)
    return start + step * np.arange(int((end - start) / step + 1e-9) + 1)[:, None]


@of_matrices
def diag(x):
    require(x.shape[1] in (1, len(x)) and len(x) < 1500)
    return np.diagflat(x) if x.shape[1] == 1 else np.diag(x)[:, None]


def bind(axis):
    def meaning(*parts):
        if isinstance(parts[0], list):
            return [*parts[0], *parts[1:]] if parts[1:] else meaning(*parts[0])
        require(all(map(is_matrix, parts)) and len({p.shape[1 - axis] for p in parts}) == 1)
        return np.concatenate(parts, axis)

    return meaning


def roll(x, shift):
    require(is_matrix(x))
    return np.roll(x, int(shift), axis=0)


@of_matrices
def cumsumprod(x):
    require(x.shape[1] == 2 and (len(x) <= 1000 or not np.isinf(x).any()))  # see differences.py
    sums = [x[0, 0]]
    for value, weight in x[1:]:
        sums.append(value + weight * sums[-1])
    return np.array(sums)[:, None]


def as_matrix(x):
    return np.atleast_2d(x[0] if isinstance(x, list | Frame) else x)


def as_scalar(x):
    if isinstance(x, list):
        return x[0]
    require(np.shape(x) == (1, 1))
    return x[0, 0]


def of_scalars(function):
    def meaning(x):
        require(not is_matrix(x) and np.isfinite(x))
        return function(x)

    return meaning


def square(function):
    def meaning(x):
        require(is_matrix(x) and len(x) == x.shape[1])
        return function(x)

    return meaning


def factorised(function, *, needs_full_rank=False):
    def meaning(x, *more):
        require(is_matrix(x) and max(x.shape) <= _LARGEST_FACTORISED and np.isfinite(x).all())
        require(not needs_full_rank or np.linalg.cond(x) < 1e4)
        return function(x, *more)

    return meaning


def symmetric(function):
    def meaning(x):
        require(np.array_equal(x, x.T))
        return function(x)

    return factorised(meaning)


def positive_definite(function):
    def meaning(x):
        require(np.linalg.eigvalsh(x).min() > 1e-3)
        return function(x)

    return symmetric(meaning)


def solve(a, b):
    require(np.shape(b) == (len(a), 1) and len(a) == a.shape[1] and np.isfinite(b).all())
    return np.linalg.solve(a, b)


def eigen(x):
    values, vectors = np.linalg.eigh(x)
    return values[:, None], vectors


def svd(x):
    u, s, vt = np.linalg.svd(x, full_matrices=False)
    return u, np.diag(s), vt.T


def lu(x):
    p, lower, upper = linalg.lu(x)
    return p.T, lower, upper


def fourier(function):
    def meaning(real, imaginary=0):
        require(is_matrix(real) and np.shape(imaginary) in ((), real.shape))
        require(np.isfinite(real + imaginary).all())
        require(all(size > 1 and size & (size - 1) == 0 for size in real.shape))
        result = function(real + 1j * imaginary)
        return result.real, result.imag

    return meaning


def distribution(name, method):
    def meaning(target, dist=name, lower_tail=True, **given):
        require(not is_matrix(target) and np.isfinite(target))
        frozen = {
            "normal": lambda mean=0, sd=1: stats.norm(mean, sd),
            "exp": lambda rate=1: stats.expon(scale=1 / rate),
            "chisq": stats.chi2,
            "t": stats.t,
            "f": lambda df1, df2: stats.f(df1, df2),
        }[dist](**given)
        return getattr(frozen, method if lower_tail else "sf")(target)

    return meaning


def einsum(subscripts, *operands):
    names = subscripts.split("->")[0].split(",")
    require(all(is_matrix(x) and np.isfinite(x).all() for x in operands))
    require(max(each.size for each in operands) < 5000)
    sizes = {
        pair
        for name, x in zip(names, operands, strict=True)
        for pair in zip(name, x.shape, strict=True)
    }
    require(len(sizes) == len(dict(sizes)) and min(size for _, size in sizes) > 1)
    result = np.einsum(subscripts, *operands)
    return result[:, None] if result.ndim == 1 else result


def _windows(images, size, stride, padding, input_shape, fill=0.0):
    """By image, channel, row and column of the output, and row and column of the window."""
    require(np.shape(images) == (input_shape[0], np.prod(input_shape[1:])) and images.size < 9000)
    require(np.isfinite(images).all())
    pads = [(0, 0), (0, 0), *((each, each) for each in padding)]
    padded = np.pad(images.reshape(input_shape), pads, constant_values=fill)
    require(all(a >= b for a, b in zip(padded.shape[2:], size, strict=True)))
    return sliding_window_view(padded, size, axis=(2, 3))[:, :, :: stride[0], :: stride[1]]


def conv2d(images, filters, filter_shape, **layout):
    windows = _windows(images, filter_shape[2:], **layout)
    result = np.einsum("ncpqrs,kcrs->nkpq", windows, filters.reshape(filter_shape))
    return result.reshape(len(images), -1)


def pool(function, fill):
    def meaning(images, pool_size, **layout):
        windows = _windows(images, pool_size, fill=fill, **layout)
        return function(windows, axis=(4, 5)).reshape(len(images), -1)

    return meaning


def _gradient(linear, shape, outer):
    """Of sum(outer * linear(x)) by x, from the image of each unit matrix."""
    require(np.prod(shape) < 200 and np.isfinite(outer).all())
    require(min(shape) > 0 and np.shape(outer) == linear(np.zeros(shape)).shape)
    units = np.eye(np.prod(shape)).reshape(-1, *shape)
    return np.array([np.sum(outer * linear(unit)) for unit in units]).reshape(shape)


def conv2d_backward_filter(images, outer, **layout):
    shape = layout["filter_shape"][0], np.prod(layout["filter_shape"][1:])
    return _gradient(lambda filters: conv2d(images, filters, **layout), shape, outer)


def conv2d_backward_data(filters, outer, **layout):
    shape = layout["input_shape"][0], np.prod(layout["input_shape"][1:])
    return _gradient(lambda images: conv2d(images, filters, **layout), shape, outer)


def pool_backward(forward):
    def meaning(images, outer, **layout):
        # The first of equal cells is a window's maximum.
        untied = images - 1e-5 * np.arange(images.shape[1])
        before = forward(untied, **layout)
        return _gradient(
            lambda step: np.round((forward(untied + 2**-20 * step, **layout) - before) * 2**20, 4),
            images.shape,
            outer,
        )

    return meaning


def bias(function):
    def meaning(images, values):
        require(values.shape[1] == 1 and images.shape[1] % len(values) == 0)
        require(np.isfinite(images).all())
        return function(images, np.repeat(values.T, images.shape[1] // len(values), axis=1))

    return of_matrices(meaning)


def lstm(x, weights, offsets, out, cell, return_sequences):
    """The gates are input, forget, output and candidate. Its three caches are not compared."""
    require(np.isfinite(x).all() and x.size < 9000 and out.shape == cell.shape == (len(x), 1))
    outs = []
    for step in np.split(x, x.shape[1] // (len(weights) - out.shape[1]), axis=1):
        *gates, candidate = np.split(np.hstack([step, out]) @ weights + offsets, 4, axis=1)
        entry, forget, leave = map(special.expit, gates)
        cell = forget * cell + entry * np.tanh(candidate)
        outs.append(out := leave * np.tanh(cell))
    return np.hstack(outs) if return_sequences else out, cell, 0.0, 0.0, 0.0
