{{- if include "fleetwatch.hasController" . }}
{{- if not (include "fleetwatch.hasAdmissionPolicies" .) }}
{{- fail "the remediation controller needs Kubernetes 1.30 or later" }}
{{- end }}
{{- $namespace := .Values.remediator.namespace }}
{{- if eq $namespace .Release.Namespace }}
{{- fail "remediator.namespace must not be the release's" }}
{{- end }}
{{- $metadata := include "fleetwatch.metadata" (list . "fleetwatch-remediator" $namespace) }}
{{- $clusterWide := include "fleetwatch.metadata" (list . "fleetwatch-remediator" "") }}
{{- $image := include "fleetwatch.ownImage" (list . "fleetwatch-remediator") }}
{{- $own := dict "NODE_HEALTH_MODE" .Values.nodeHealthMode "REMEDIATOR_IMAGE" $image "IMAGE_MIRROR" .Values.images.mirror
  "PULL_SECRETS" (join "," .Values.images.pullSecrets) }}
{{- $settings := merge $own (include "fleetwatch.settings" . | fromJson) }}
{{- $labels := include "fleetwatch.labels" . | fromJson }}
{{- /* Both hold what the customer made: BMC passwords, and NodePools. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" }}
{{- range .Files.Get "files/crds.yaml" | splitList "\n---\n" }}
{{ merge (fromYaml .) (dict "metadata" (dict "labels" $labels "annotations" $keep)) | toYaml }}
---
{{- end }}
{{- /* Only resets and reboots need a privileged pod. */}}
{{- $level := ternary "privileged" "baseline" (eq (lower ($settings.REMEDIATION_MODE | default "")) "incluster") }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $namespace }}
  labels: {{ merge (dict "pod-security.kubernetes.io/enforce" $level) $labels | toJson }}
  annotations: {{ toJson $keep }}
{{- include "fleetwatch.ca" (list . "fleetwatch-ca" $namespace) }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ $metadata }}
data:
  {{- toYaml $settings | nindent 2 }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ $clusterWide }}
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
metadata: {{ $metadata }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete]}
  # The BMCs' addresses and passwords.
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
# RBAC cannot choose among nodes, or among an object's fields.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{ $clusterWide }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
      - {apiGroups: [fleetwatch.trainy.ai], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [noderemediations]}
      - {apiGroups: [nvidia.com], apiVersions: ["*"], operations: [UPDATE], resources: [clusterpolicies]}
  matchConditions:
    - name: is-the-controller
      expression: request.userInfo.username == 'system:serviceaccount:{{ $namespace }}:fleetwatch-remediator'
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
metadata: {{ $clusterWide }}
spec: {policyName: fleetwatch-remediator, validationActions: [Deny]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ $clusterWide }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetwatch-remediator}
subjects: [{kind: ServiceAccount, name: fleetwatch-remediator, namespace: {{ quote $namespace }}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleetwatch-remediator}
subjects: [{kind: ServiceAccount, name: fleetwatch-remediator, namespace: {{ quote $namespace }}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {{ $metadata }}
spec:
  # The leader never drains its own node, so another must be there to take over.
  replicas: 2
  selector: {matchLabels: {app.kubernetes.io/name: fleetwatch-remediator}}
  strategy: {rollingUpdate: {maxUnavailable: 1}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetwatch-remediator}
      annotations: {{ include "fleetwatch.checksum" (list . $settings) }}
    spec:
      serviceAccountName: fleetwatch-remediator
      imagePullSecrets: {{ include "fleetwatch.pullSecrets" . }}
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
          image: {{ quote $image }}
          args: [run]
          envFrom:
            - configMapRef: {name: fleetwatch-remediator}
            {{- with .Values.remediator.secret }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          resources: {requests: {cpu: 20m, memory: 64Mi}, limits: {memory: 256Mi}}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      {{- if .Values.ca }}
          volumeMounts: [{name: ca, mountPath: /ca, readOnly: true}]
      volumes: [{name: ca, configMap: {name: fleetwatch-ca}}]
      {{- end }}
{{- end }}
