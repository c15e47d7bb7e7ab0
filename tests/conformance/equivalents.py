"""The same thing in DML, numpy and R. docs/dml.md shows this table, and its test runs each cell."""

from typing import NamedTuple

import numpy as np

# X is any matrix, S a symmetric one, v a column with a cell for each row of X, and g one of groups.
_X = np.array([[1.0, 5, -2], [4, 0, 3], [2, 7, 1], [-3, 2, 6]])
OPERANDS = {"X": _X, "S": _X.T @ _X, "v": _X[:, :1] + 1, "g": np.array([[1.0], [2], [1], [2]])}


class Equivalent(NamedTuple):
    what: str
    # An expression, or statements that leave their result in Y.
    dml: str
    numpy: str
    r: str


def _rows(text):
    return [Equivalent(*map(str.strip, line.split(" | "))) for line in text.strip().split("\n")]


EQUIVALENTS = _rows("""
Zeros | matrix(0, rows=2, cols=3) | np.zeros((2, 3)) | matrix(0, 2, 3)
Given values, by row | matrix("1 2 3 4", rows=2, cols=2) | np.array([[1, 2], [3, 4]]) | matrix(1:4, 2, byrow=TRUE)
1 to 5 | seq(1, 5) | np.arange(1, 6) | 1:5
Identity | diag(matrix(1, rows=3, cols=1)) | np.eye(3) | diag(3)
Rows | nrow(X) | X.shape[0] | nrow(X)
One value | as.scalar(X[1, 2]) | X[0, 1] | X[1, 2]
Some rows | X[2:3, ] | X[1:3] | X[2:3, ]
The last column | X[, ncol(X)] | X[:, -1] | X[, ncol(X)]
Rows that match | removeEmpty(target=X, margin="rows", select=v > 2) | X[v[:, 0] > 2] | X[v > 2, ]
Replace cells | ifelse(X < 0, 0, X) | np.where(X < 0, 0, X) | ifelse(X < 0, 0, X)
Join columns | cbind(X, v) | np.hstack([X, v]) | cbind(X, v)
Reshape | matrix(X, rows=2, cols=6) | X.reshape(2, 6) | matrix(t(X), 2, byrow=TRUE)
Sort by a column | order(target=X, by=1) | X[X[:, 0].argsort()] | X[order(X[, 1]), ]
Power | X ^ 2 | X ** 2 | X ^ 2
Larger of two | max(X, 0) | np.maximum(X, 0) | pmax(X, 0)
Sum of each row | rowSums(X) | X.sum(axis=1) | rowSums(X)
Centre the columns | X - colMeans(X) | X - X.mean(axis=0) | sweep(X, 2, colMeans(X))
Deviation of each column | colSds(X) | X.std(axis=0, ddof=1) | apply(X, 2, sd)
Place of each row's largest | rowIndexMax(X) | X.argmax(axis=1) + 1 | max.col(X, "last")
Count | sum(X > 2) | (X > 2).sum() | sum(X > 2)
Running sum | cumsum(X) | X.cumsum(axis=0) | apply(X, 2, cumsum)
Median | median(v) | np.median(v) | median(v)
Sums by group | aggregate(target=v, groups=g, fn="sum") | np.bincount(g[:, 0].astype(int), v[:, 0])[1:] | tapply(v, g, sum)
One-hot | table(seq(1, nrow(g)), g) | g == np.arange(1, 3) | outer(c(g), 1:2, "==")
Product | t(X) %*% v | X.T @ v | t(X) %*% v
Solve | solve(S, t(X) %*% v) | np.linalg.solve(S, X.T @ v) | solve(S, t(X) %*% v)
Inverse | inv(S) | np.linalg.inv(S) | solve(S)
Cholesky | cholesky(S) | np.linalg.cholesky(S) | t(chol(S))
Eigenvalues | [Y, V] = eigen(S) | np.linalg.eigvalsh(S) | rev(eigen(S)$values)
Singular values | [U, D, V] = svd(X); Y = diag(D) | np.linalg.svd(X)[1] | svd(X)$d
""")
