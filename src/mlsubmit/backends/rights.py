"""What a job needs to be allowed in a Kubernetes namespace. conf/rbac.yaml grants it."""

from collections.abc import Callable
from typing import Any

HINT = "have an administrator apply conf/rbac.yaml there"

# Takes a path and a body to post, and gives the verdict, or None if we may not ask.
Review = Callable[[str, dict[str, Any]], bool | None]
# Each a verb and a resource, as `kubectl auth can-i` takes them.
Rights = tuple[tuple[str, str], ...]

_API = "authorization.k8s.io/v1"
OF_A_DRIVER = (
    *((verb, "pods") for verb in ("create", "get", "list", "watch", "delete")),
    ("create", "configmaps"),
)


def of_a_submitter(spark_release: tuple[int, int]) -> Rights:
    """For cluster deploy mode. spark-submit makes the driver's resources by server-side apply."""
    applied = ["services", "configmaps"]
    if spark_release >= (4, 2):
        applied.append("networkpolicies.networking.k8s.io")
    patches = [(verb, name) for name in applied for verb in ("create", "patch")]
    return tuple(dict.fromkeys([*OF_A_DRIVER, ("get", "pods/log"), *patches]))


def missing(review: Review, namespace: str, account: str | None, needed: Rights) -> str:
    """The rights that a service account, or else this user, lacks, as words."""
    refused = []
    for verb, name in needed:
        grouped, _, part = name.partition("/")
        resource, _, group = grouped.partition(".")
        asked = {"namespace": namespace, "verb": verb, "resource": resource, "subresource": part}
        asked["group"] = group
        path, kind, who = "selfsubjectaccessreviews", "SelfSubjectAccessReview", dict[str, Any]()
        if account:
            path = f"namespaces/{namespace}/localsubjectaccessreviews"
            groups = [f"system:serviceaccounts{end}" for end in ("", f":{namespace}")]
            user = f"system:serviceaccount:{namespace}:{account}"
            kind, who = (
                "LocalSubjectAccessReview",
                {"user": user, "groups": [*groups, "system:authenticated"]},
            )
        body = {"apiVersion": _API, "kind": kind, "spec": {"resourceAttributes": asked, **who}}
        is_allowed = review(f"/apis/{_API}/{path}", body)
        if is_allowed is None:
            break
        refused += [] if is_allowed else [f"{verb} {name}"]
    return ", ".join(refused)
