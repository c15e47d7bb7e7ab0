"""A model's terms in its columns' own units: coefficients, cluster centres or loadings."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from mlsubmit.models.stored import Stored
from mlsubmit.tables.table import Doubles

INTERCEPT = "(intercept)"
# By the codes of inference.dml.
_REASONS = {
    "penalty": "the penalty shrinks the coefficients; fit with -nvargs reg=0",
    "class_weight": "--class-weight changes how much each row counts; fit without it",
    "weights": "the weights are not whole numbers, so they are no frequencies",
    "rows": "there are no more rows than terms",
    "width": "they are computed for up to 1,000 encoded columns",
    "collinear": "some columns are collinear, or nearly so: {collinear}; --drop one of them",
    "separation": "the features settle the outcome of some rows, so coefficients grow without end",
    "convergence": "the fit has not converged",
    "older": "this model's file is from before they were kept; fit it again",
}


class Term(NamedTuple):
    """`low` and `high` bound the 95% interval. `reference` is the category that is compared."""

    feature: str
    category: str | None
    label: Any
    coefficient: float
    std_error: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    reference: str | None = None


class _Column(NamedTuple):
    """One encoded column, and its place among a model's weights."""

    place: int
    feature: str
    category: str | None = None


def terms(model: Stored) -> list[Term]:
    """A forest has none."""
    if "weights" in model.matrices:
        return [term for each in _outputs(model) for term in _of_weights(model, *each)]
    if model.algorithm == "forest":
        return []
    is_pca = model.algorithm == "pca"
    rows = model.matrices["components" if is_pca else "centres"]
    return [
        Term(column.feature, column.category, f"pc_{n}" if is_pca else n, float(row[column.place]))
        for n, row in enumerate(rows, 1)
        for group in _groups(model)
        for column in group
    ]


def facts(model: Stored) -> dict[str, Any]:
    """What goes with the terms. Each is None where it does not apply."""
    return {
        "reference_label": reference_label(model),
        "no_std_errors": why_no_errors(model),
        "cluster_sizes": model.fields["cluster_sizes"],
        "gains": gains(model) if model.algorithm == "forest" else None,
    }


def meaning(model: Stored) -> str:
    """What the terms' coefficients are, as a heading."""
    if model.algorithm == "logreg":
        shown = repr(model.labels[model.positive]) if _is_pair(model) else "each label"
        return f"Log-odds of {shown} against {reference_label(model)!r}"
    exposure = f" for each unit of {model.exposure}" if model.exposure else ""
    return {
        "linreg": f"Change in {model.target}",
        "glm": f"Change in the logarithm of {model.target}{exposure}",
        "forest": "Share of the gain of all splits",
        "kmeans": "Centres of the clusters",
        "pca": "Loadings of the components",
    }[model.algorithm]


def reference_label(model: Stored) -> Any:
    """The label against which the log-odds of logreg are given."""
    if model.algorithm != "logreg":
        return None
    return model.labels[_reference_place(model)]


def why_no_errors(model: Stored) -> str | None:
    """Why a linear model has no standard errors."""
    reason = model.inference.get("reason")
    if "weights" not in model.matrices or reason is None:
        return None
    flags = model.inference.get("collinear", ())
    columns = (c for group in _groups(model) for c in group if flags and flags[c.place])
    names = ", ".join(dict.fromkeys(column.feature for column in columns))
    return _REASONS.get(reason, "they are not valid").format(collinear=names)


def gains(model: Stored) -> dict[str, float]:
    """Each feature's share of the gain of a forest's splits, the largest first."""
    totals = dict.fromkeys(model.owners(), 0.0)
    for name, gain in zip(model.owners(), model.matrices["gains"][0].tolist(), strict=True):
        totals[name] += gain
    return dict(sorted(totals.items(), key=lambda pair: -pair[1]))


def _is_pair(model: Stored) -> bool:
    return len(model.labels) == 2


def _reference_place(model: Stored) -> int:
    return 1 - model.positive if _is_pair(model) else 0


def _outputs(model: Stored) -> Iterator[tuple[Any, Doubles, Doubles | None]]:
    """The label, the weights and the standard errors of each score that has terms."""
    weights, errors = model.matrices["weights"], model.std_errors
    if not model.labels:
        yield None, weights[0], None if errors is None else errors[0]
        return
    against = _reference_place(model)
    for place in model.label_order():
        if place != against:
            # The errors are against the first label. Of two, each has the other's.
            own = None if errors is None else errors[max(place - 1, 0)]
            yield model.labels[place], weights[place] - weights[against], own


def _groups(model: Stored) -> Iterator[list[_Column]]:
    """Each number by itself, and then the categories that occur in each coded column."""
    for place, name in enumerate(model.numbers):
        yield [_Column(place, name)]
    for coded in model.coded:
        start = len(model.numbers) + coded.start
        yield [_Column(start + n, coded.name, coded.categories[n]) for n in coded.seen]


def _of_weights(model: Stored, label: Any, weights: Doubles, errors: Doubles | None) -> list[Term]:
    """The model has a weight for every category. Each column's first moves to the intercept."""
    groups = [*_groups(model)]
    numbers, coded = groups[: len(model.numbers)], groups[len(model.numbers) :]
    if model.fields["settings"].get("intercept", True):
        constants = [_Column(-1, INTERCEPT)]
    else:  # the first column's categories take its place
        constants, coded = (coded[0] if coded else []), coded[1:]
    shift = sum(weights[first.place] for first, *_ in coded)
    found = [
        *((column, weights[column.place] + shift, None) for column in constants),
        *((column, weights[column.place], None) for [column] in numbers),
        *(
            (column, weights[column.place] - weights[first.place], first.category)
            for first, *others in coded
            for column in others
        ),
    ]
    freedom = model.inference.get("degrees_of_freedom", math.inf)
    return [
        _tested(
            Term(column.feature, column.category, label, float(value), reference=reference),
            0.0 if errors is None else float(errors[column.place]),
            freedom,
        )
        for column, value, reference in found
    ]


def _tested(term: Term, error: float, freedom: float) -> Term:
    """With Student's t for least squares, and the normal distribution for the others."""
    if error <= 0:
        return term
    from scipy.special import stdtr, stdtrit

    reach = float(stdtrit(freedom, 0.975)) * error
    return term._replace(
        std_error=error,
        low=term.coefficient - reach,
        high=term.coefficient + reach,
        p_value=float(2 * stdtr(freedom, -abs(term.coefficient) / error)),
    )
