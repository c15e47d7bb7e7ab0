"""The matrices that forms are tried on. Their cells are quarters, so that sums are exact."""

import numpy as np

# The shape of A, and what it holds. The runtime cuts a matrix into blocks of 1,000 by 1,000.
KINDS = {
    "dense": ((7, 6), "dense"),
    "square": ((4, 4), "mixed"),
    "sparse": ((48, 48), "sparse"),
    "zero": ((4, 4), "zero"),
    "row": ((1, 6), "mixed"),
    "column": ((10, 1), "dense"),
    "sparse column": ((41, 1), "sparse"),
    "zero column": ((6, 1), "zero"),
    "cell": ((1, 1), "dense"),
    "NaN": ((6, 6), "mixed NaN"),
    "NaN column": ((9, 1), "mixed NaN"),
    "dense NaN": ((5, 3), "dense NaN"),
    "sparse NaN": ((50, 40), "sparse NaN"),
    "infinite": ((6, 6), "mixed infinite"),
    "infinite column": ((12, 1), "mixed infinite"),
    "tall": ((2200, 3), "mixed gap"),
    "tall column": ((2200, 1), "mixed gap"),
    "tall NaN column": ((2201, 1), "mixed gap NaN"),
    "tall infinite column": ((2100, 1), "mixed gap overflow"),
    "wide": ((3, 2200), "mixed gap"),
    # From about a million cells on, the driver's kernels use several threads.
    "grid": ((1040, 1040), "sparse gap"),
    "dense grid": ((1010, 1040), "mixed"),
    # The runtime has kernels of their own for few non-zeros, and for hardly any.
    "thin grid": ((60, 90), "thin"),
    "ultra-sparse grid": ((150, 200), "ultra-sparse"),
    # A fused kernel may take a short cut if one of its vectors is empty, or a block of it.
    "zero vectors": ((7, 6), "dense"),
    "tall, with gaps in vectors": ((2200, 3), "dense"),
}
_VECTORS = {"zero vectors": "zero", "tall, with gaps in vectors": "dense gap"}
_SPECIAL = {"NaN": [np.nan] * 2, "infinite": [np.inf, np.inf, -np.inf], "overflow": [np.inf]}
_NONZERO_SHARE = {"dense": 1, "mixed": 0.75, "sparse": 0.08, "zero": 0}
_NONZERO_COUNT = {"thin": 9, "ultra-sparse": 1}


def cells(random, shape, content):
    """With "gap", the second block of rows, or of columns, is empty."""
    density, *more = content.split()
    x = random.choice([-1, 1], shape) * random.integers(1, 11, shape) / 4
    if density in _NONZERO_COUNT:
        x.flat[random.permutation(x.size)[_NONZERO_COUNT[density] :]] = 0
    else:
        x[random.random(shape) >= _NONZERO_SHARE[density]] = 0
    if "gap" in more:
        rows = slice(1000, 2000) if shape[0] > 1000 else slice(None)
        x[rows, slice(1000, 2000) if shape[0] <= 1000 else slice(1000)] = 0
    special = [value for word in more for value in _SPECIAL.get(word, ())]
    x.flat[random.choice(min(x.size, 1000), len(special), replace=False)] = special
    return x


def shapes(rows, columns):
    """Of each name that a form may use. `s` is a scalar."""
    others = {"r": (1, columns), "c": (rows, 1), "o": (1, 1), "w": (rows, 1)}
    return dict.fromkeys("ABDSZ", (rows, columns)) | others | {"U": (rows, 2), "V": (columns, 2)}


def draw(random, name, shape, content):
    """A and B have that content. D, S and Z are dense, sparse and zero. w counts from 1 to 3."""
    if name == "w":
        return random.permutation(np.arange(shape[0]) % 3 + 1.0)[:, None]
    return cells(
        random, shape, {"A": content, "B": content, "S": "sparse", "Z": "zero"}.get(name, "dense")
    )


def operands(kind):
    (rows, columns), content = KINDS[kind]
    random = np.random.default_rng([*KINDS].index(kind))
    sizes = shapes(rows, columns)
    drawn = {name: draw(random, name, size, content) for name, size in sizes.items()}
    return drawn | {n: cells(random, sizes[n], _VECTORS[kind]) for n in "rcUV" if kind in _VECTORS}
