"""What a job needs to be allowed in a Kubernetes namespace. conf/rbac.yaml grants it."""

from collections.abc import Callable
from typing import Any

HINT = "have an administrator apply conf/rbac.yaml there"

# Takes a path and a body to post, and gives the verdict, or None if we may not ask.
Review = Callable[[str, dict[str, Any]], bool | None]

_API = "authorization.k8s.io/v1"
_OF_A_DRIVER = (
    *((verb, "pods") for verb in ("create", "get", "list", "watch", "delete")),
    ("create", "configmaps"),
)
_OF_A_SUBMITTER = (
    *_OF_A_DRIVER,
    *(("create", "services"), ("get", "pods/log")),
    # spark-submit makes these by server-side apply.
    *(("patch", "services"), ("patch", "configmaps")),
)


def missing(review: Review, namespace: str, account: str | None, submits: bool = False) -> str:
    """The rights that a service account, or else this user, lacks, as words."""
    refused = []
    for verb, name in _OF_A_SUBMITTER if submits else _OF_A_DRIVER:
        resource, _, part = name.partition("/")
        asked = {"namespace": namespace, "verb": verb, "resource": resource, "subresource": part}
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
