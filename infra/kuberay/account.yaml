# The pods' identity. The role needs infra/aws/bucket-policy.json; no key is stored in the cluster.
# A head pod that names its own account must also be given the autoscaler's rights.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sentibank
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/sentibank
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sentibank-autoscaler
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch]}
  - {apiGroups: [ray.io], resources: [rayclusters], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sentibank-autoscaler
subjects:
  - {kind: ServiceAccount, name: sentibank}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sentibank-autoscaler}
