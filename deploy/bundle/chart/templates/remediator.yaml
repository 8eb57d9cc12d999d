# The remediation controller, for Kubernetes 1.30 or later. docs/remediation.md has its image, CRDs and settings.
apiVersion: v1
kind: Namespace
metadata:
  name: fleetwatch-remediator
  # No privileged pod can run here. REMEDIATION_MODE=InCluster needs `privileged`.
  labels: {pod-security.kubernetes.io/enforce: baseline}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: fleetwatch-remediator, namespace: fleetwatch-remediator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fleetwatch-remediator}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  # It cannot delete other namespaces' pods, and so cannot bypass a disruption budget.
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [fleetwatch.trainy.ai], resources: [noderemediations], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [fleetwatch.trainy.ai], resources: [nodepools], verbs: [list]}
  - {apiGroups: [fleetwatch.trainy.ai], resources: [noderemediations/status, nodepools/status], verbs: [patch]}
  - {apiGroups: [nvidia.com], resources: [clusterpolicies], verbs: [list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: fleetwatch-remediator, namespace: fleetwatch-remediator}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete]}
  # The BMCs' addresses and passwords.
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
# RBAC cannot choose among nodes, or among an object's fields.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: fleetwatch-remediator}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
      - {apiGroups: [fleetwatch.trainy.ai], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [noderemediations]}
      - {apiGroups: [nvidia.com], apiVersions: ["*"], operations: [UPDATE], resources: [clusterpolicies]}
  matchConditions:
    - name: is-the-controller
      expression: request.userInfo.username == 'system:serviceaccount:fleetwatch-remediator:fleetwatch-remediator'
  variables:
    - {name: kind, expression: request.kind.kind}
    - {name: labels, expression: "object.metadata.?labels.orValue({})"}
    - {name: labelsBefore, expression: "oldObject.metadata.?labels.orValue({})"}
  validations:
    - message: the controller may not change a node of the control plane
      expression: variables.kind != 'Node' || !('node-role.kubernetes.io/control-plane' in variables.labelsBefore)
    - message: the controller may change no labels but the GPU Operator's
      expression: >-
        variables.kind != 'Node' || [variables.labels, variables.labelsBefore].all(labels, labels.all(name,
          name.startsWith('nvidia.com/gpu.deploy.') || variables.labels[?name] == variables.labelsBefore[?name]))
    - message: only the customer may approve, pause or ask for a repair
      expression: >-
        variables.kind != 'NodeRemediation'
          || object.?spec.orValue({}) == (oldObject == null ? {} : oldObject.?spec.orValue({}))
    - message: the controller may change only the GPU Operator's settings for DaemonSets
      expression: >-
        variables.kind != 'ClusterPolicy' || [object.spec, oldObject.spec].all(spec, spec.all(field,
          field == 'daemonsets' || object.spec[?field] == oldObject.spec[?field]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: fleetwatch-remediator}
spec: {policyName: fleetwatch-remediator, validationActions: [Deny]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fleetwatch-remediator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetwatch-remediator}
subjects: [{kind: ServiceAccount, name: fleetwatch-remediator, namespace: fleetwatch-remediator}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: fleetwatch-remediator, namespace: fleetwatch-remediator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleetwatch-remediator}
subjects: [{kind: ServiceAccount, name: fleetwatch-remediator, namespace: fleetwatch-remediator}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: fleetwatch-remediator, namespace: fleetwatch-remediator}
spec:
  # The leader never drains its own node, so another must be there to take over.
  replicas: 2
  selector: {matchLabels: {app.kubernetes.io/name: fleetwatch-remediator}}
  strategy: {rollingUpdate: {maxUnavailable: 1}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetwatch-remediator}
    spec:
      serviceAccountName: fleetwatch-remediator
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}, {key: amd.com/gpu, operator: Exists}]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {app.kubernetes.io/name: fleetwatch-remediator}}
      containers:
        - name: controller
          image: fleetwatch-remediator
          args: [run]
          envFrom: [{secretRef: {name: fleetwatch-remediator}}]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            # The same image: validation pods end with it.
            - {name: REMEDIATOR_IMAGE, value: fleetwatch-remediator}
          resources: {requests: {cpu: 20m, memory: 64Mi}, limits: {memory: 256Mi}}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
