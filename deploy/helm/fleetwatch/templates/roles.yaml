{{- $name := include "fleetwatch.name" . }}
{{- range $role, $own := .Values.roles }}
{{- if not (has $role (list "gateway" "writer" "triage" "alerting" "api")) }}
{{- fail (printf "roles.%s is not a role" $role) }}
{{- end }}
{{- $gateway := eq $role "gateway" }}
{{- $selector := printf "%s\napp.kubernetes.io/component: %s" (include "fleetwatch.selector" $) $role }}
{{- $secrets := dict }}
{{- with $.Values.kafka.caSecret }}{{ $_ := set $secrets "kafka" . }}{{ end }}
{{- with and $gateway $.Values.ingest.tlsSecret }}{{ $_ := set $secrets "tls" . }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-{{ $role }}
  labels: {{- include "fleetwatch.labels" $ | nindent 4 }}
spec:
  replicas: {{ $own.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # They would be variables named FLEETWATCH_*, as the settings are.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      {{- with pick $own "nodeSelector" "tolerations" "priorityClassName" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
        {{- end }}
      containers:
        - name: fleetwatch
          image: "{{ required "set image.repository" $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          args: [serve, --roles={{ $role }}]
          env:
            {{- include "fleetwatch.env" $.Values | nindent 12 }}
            {{- if $gateway }}
            {{- include "fleetwatch.gatewayEnv" $.Values.ingest | trim | nindent 12 }}
            {{- end }}
            {{- if and (eq $role "api") $.Values.oidc.issuer }}
            {{- include "fleetwatch.oidcEnv" $.Values.oidc | nindent 12 }}
            {{- end }}
            {{- with concat $.Values.env ($own.env | default list) }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: api, containerPort: 8080}
            {{- if $gateway }}
            - {name: ingest-http, containerPort: 4318}
            - {name: ingest-grpc, containerPort: 4317}
            {{- end }}
          startupProbe:
            httpGet: {path: /readyz, port: api}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            {{- /* A gateway must go on admitting from its last allowlist while PostgreSQL is down. */}}
            httpGet: {path: {{ ternary "/healthz" "/readyz" $gateway }}, port: api}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: api}
            timeoutSeconds: 5
            failureThreshold: 6
          {{- if has $role (list "gateway" "api") }}
          # Load balancers go on sending for a moment after a pod is told to stop.
          lifecycle: {preStop: {sleep: {seconds: 15}}}
          {{- end }}
          resources: {{ toJson $own.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            {{- range $volume, $_ := $secrets }}
            - {name: {{ $volume }}, mountPath: /secrets/{{ $volume }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $volume, $secret := $secrets }}
        - {name: {{ $volume }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-{{ $role }}
  labels: {{- include "fleetwatch.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
