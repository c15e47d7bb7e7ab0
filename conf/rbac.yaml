# What a job needs in its namespace: kubectl apply -n NAMESPACE -f conf/rbac.yaml
# Then submit with --namespace NAMESPACE --service-account mlsubmit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mlsubmit
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mlsubmit
rules:
  - apiGroups: [""]
    resources: [pods, services, configmaps, persistentvolumeclaims]
    verbs: [create, get, list, watch, patch, update, delete, deletecollection]
  # From 4.2 on, Spark lets only its own pods reach the executors.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, get, patch, delete]
  # The launcher reads what the script prints from the driver's log.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # Before launch it asks whether the driver's account has these rights.
  - apiGroups: [authorization.k8s.io]
    resources: [localsubjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mlsubmit
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: mlsubmit
subjects:
  - kind: ServiceAccount
    name: mlsubmit
  # Everyone who submits jobs.
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: mlsubmit-users
