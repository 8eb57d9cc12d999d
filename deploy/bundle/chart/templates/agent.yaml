# The node agent, for Kubernetes 1.30 or later. docs/agent.md says how to give it its image and its settings.
apiVersion: v1
kind: Namespace
metadata:
  name: fleetwatch-agent
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: fleetwatch-agent, namespace: fleetwatch-agent}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fleetwatch-agent}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  # To name the owners of GPU processes.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
---
# RBAC alone would let one node's agent change the labels and the status of every node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: fleetwatch-agent}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}
  matchConditions:
    - name: is-the-agent
      expression: request.userInfo.username == 'system:serviceaccount:fleetwatch-agent:fleetwatch-agent'
  variables:
    # Change it together with CONDITION_PREFIX.
    - {name: prefix, expression: "'trainy.ai/'"}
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
metadata: {name: fleetwatch-agent}
spec: {policyName: fleetwatch-agent, validationActions: [Deny]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fleetwatch-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetwatch-agent}
subjects: [{kind: ServiceAccount, name: fleetwatch-agent, namespace: fleetwatch-agent}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: fleetwatch-agent, namespace: fleetwatch-agent}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: fleetwatch-agent}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 10%}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetwatch-agent}
    spec:
      serviceAccountName: fleetwatch-agent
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
          image: fleetwatch-agent
          args: [run]
          envFrom: [{secretRef: {name: fleetwatch-agent}}]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: HOST_ROOT, value: /host}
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
      volumes:
        - {name: host, hostPath: {path: /}}
        - {name: dev, hostPath: {path: /dev}}
        - {name: state, hostPath: {path: /var/lib/fleetwatch-agent, type: DirectoryOrCreate}}
