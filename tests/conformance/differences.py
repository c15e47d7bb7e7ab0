"""Where DML means something else than numpy, and stays so. docs/runtime.md lists them."""

from typing import NamedTuple


class Difference(NamedTuple):
    rule: str
    dml: str
    # What the DML prints, and the numpy that one might take it for, with its value.
    printed: str
    numpy: str
    in_numpy: str


DIFFERENCES = [
    Difference("`%%` keeps the sign of the dividend", "-7 %% 2", "-1", "np.mod(-7, 2)", "1"),
    Difference("`%/%` rounds towards zero", "-7 %/% 2", "-3", "np.floor_divide(-7, 2)", "-4"),
    Difference("`round` takes a half upwards", "round(2.5)", "3", "np.round(2.5)", "2"),
    Difference(
        "Zero has no sign",
        'sum(1 / (matrix("0", 1, 1) * -1))',
        "Infinity",
        "1 / (np.float64(0) * -1)",
        "-inf",
    ),
    Difference(
        "In `*`, `%*%` and `prod`, a zero may hide a NaN or an infinity, so that sparse data stay "
        "sparse and a product with zeros and ones selects rows",
        'sum(matrix(0, 1, 2) %*% matrix("NaN 1", 2, 1))',
        "0",
        "np.zeros(2) @ [np.nan, 1]",
        "nan",
    ),
    Difference(
        "The optimiser calculates as with real numbers, so with infinities a result may be "
        "infinite or a number in place of NaN, or the reverse",
        'sum(matrix("Infinity", 1, 1) %*% matrix("2 -1", 1, 2))',
        "Infinity",
        "np.sum(np.outer(np.inf, [2, -1]))",
        "nan",
    ),
    Difference(
        "`var` and `sd` divide by one less than the count",
        "var(seq(1, 3))",
        "1",
        "np.var([1, 2, 3])",
        "0.6667",
    ),
    Difference(
        "The variance of one value is 0", "var(seq(5, 5))", "0", "np.var([5], ddof=1)", "nan"
    ),
    Difference(
        "`quantile` is numpy's `averaged_inverted_cdf`",
        "quantile(seq(1, 4), 0.3)",
        "2",
        "np.quantile([1, 2, 3, 4], 0.3)",
        "1.9",
    ),
    Difference(
        "`rowIndexMax` and `rowIndexMin` count from 1, and take the last of equals",
        'sum(rowIndexMax(matrix("7 7 1", 1, 3)))',
        "2",
        "np.argmax([7, 7, 1])",
        "0",
    ),
    Difference(
        "`table` leaves out a row with NaN",
        'sum(table(seq(1, 2), seq(1, 2), matrix("NaN 3", 2, 1)) + 0.5)',
        "5",
        "np.sum(np.diag([np.nan, 3]) + 0.5)",
        "nan",
    ),
    Difference(
        "`removeEmpty` leaves one row of zeros if nothing else is left",
        'nrow(removeEmpty(target=matrix(0, 2, 2), margin="rows"))',
        "1",
        "len(np.zeros((2, 2))[[False, False]])",
        "0",
    ),
]
