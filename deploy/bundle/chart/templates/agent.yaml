{{- if .Values.agent.enabled }}
{{- $metadata := include "fleetwatch.metadata" (list . "fleetwatch-agent" .Release.Namespace) }}
{{- $clusterWide := include "fleetwatch.metadata" (list . "fleetwatch-agent" "") }}
{{- $setsConditions := and .Values.agent.conditions (not (empty (include "fleetwatch.hasAdmissionPolicies" .))) }}
{{- $named := include "fleetwatch.namedNamespaces" . | fromJsonArray }}
{{- $own := dict "CLUSTER" .Values.cluster "TOKEN_FILE" "/token/token" "HOST_ROOT" "/host" "NAMESPACES" (join "," $named)
  "INSTALL_NODE_HEALTH" (toString $setsConditions) "INSTALL_DMESG" (toString .Values.agent.kernelLogs) }}
{{- $settings := merge $own (include "fleetwatch.settings" . | fromJson) }}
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
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  # To name the owners of GPU processes.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
{{- if $setsConditions }}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
# RBAC alone would let one node's agent change the labels and the status of every node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{ $clusterWide }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}
  matchConditions:
    - name: is-the-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:fleetwatch-agent'
  variables:
    - {name: prefix, expression: "'{{ $settings.CONDITION_PREFIX }}/'"}
    - name: others
      expression: object.status.?conditions.orValue([]).filter(c, !c.type.startsWith(variables.prefix))
    - name: othersBefore
      expression: oldObject.status.?conditions.orValue([]).filter(c, !c.type.startsWith(variables.prefix))
  validations:
    - message: an agent may change only the node that its pod runs on
      expression: >-
        object.metadata.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
    - message: an agent may not change its node's metadata
      expression: >-
        ['labels', 'annotations', 'finalizers', 'ownerReferences'].all(field,
          dyn(object.metadata)[?field] == dyn(oldObject.metadata)[?field])
    - message: an agent may change no status but conditions
      expression: >-
        [dyn(object.status), dyn(oldObject.status)].all(status, status.all(field,
          field == 'conditions' || dyn(object.status)[?field] == dyn(oldObject.status)[?field]))
    - messageExpression: "'an agent may change only conditions that start with ' + variables.prefix"
      expression: >-
        variables.others.all(c, c in variables.othersBefore) && variables.othersBefore.all(c, c in variables.others)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{ $clusterWide }}
spec: {policyName: fleetwatch-agent, validationActions: [Deny]}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ $clusterWide }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetwatch-agent}
subjects: [{kind: ServiceAccount, name: fleetwatch-agent, namespace: {{ quote .Release.Namespace }}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {{ $metadata }}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: fleetwatch-agent}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 10%}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetwatch-agent}
      annotations: {{ include "fleetwatch.checksum" (list . $settings) }}
    spec:
      serviceAccountName: fleetwatch-agent
      imagePullSecrets: {{ include "fleetwatch.pullSecrets" . }}
      priorityClassName: system-node-critical
      # Not a label of GPU nodes, since a node that loses its GPUs may lose that label too.
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      # It must report while the pod network is broken, and NVML gives the host's pids.
      hostNetwork: true
      hostPID: true
      dnsPolicy: Default
      terminationGracePeriodSeconds: 5
      containers:
        - name: agent
          image: {{ include "fleetwatch.ownImage" (list . "fleetwatch-agent") | quote }}
          args: [run]
          envFrom: [{configMapRef: {name: fleetwatch-agent}}]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          # The limit leaves room for a child that has loaded NVML.
          resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 256Mi}}
          # For /dev/kmsg, the GPUs, the drives, and other processes' files.
          securityContext: {privileged: true, runAsUser: 0, readOnlyRootFilesystem: true}
          # The usual path is in /dev, which is the host's here.
          terminationMessagePath: /run/termination-log
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            # A container's own /dev lacks the devices of a driver that is loaded later.
            - {name: dev, mountPath: /dev}
            - {name: state, mountPath: /var/lib/fleetwatch-agent}
            - {name: token, mountPath: /token, readOnly: true}
            {{- if .Values.ca }}
            - {name: ca, mountPath: /ca, readOnly: true}
            {{- end }}
      volumes:
        - {name: host, hostPath: {path: /}}
        - {name: dev, hostPath: {path: /dev}}
        - {name: state, hostPath: {path: /var/lib/fleetwatch-agent, type: DirectoryOrCreate}}
        - {name: token, secret: {secretName: fleetwatch-token}}
        {{- if .Values.ca }}
        - {name: ca, configMap: {name: fleetwatch-ca}}
        {{- end }}
{{- end }}
