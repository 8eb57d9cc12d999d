{{- if .Values.installer.question }}
{{- include "fleetwatch.ca" (list . "fleetwatch-probe" .Release.Namespace) }}
---
# Asks fleetwatch one question and leaves the answer in its own status. install.sh then deletes it.
apiVersion: v1
kind: Pod
metadata: {{ include "fleetwatch.metadata" (list . "fleetwatch-probe" .Release.Namespace) }}
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  automountServiceAccountToken: false
  imagePullSecrets: {{ include "fleetwatch.pullSecrets" . }}
  tolerations: [{operator: Exists, effect: NoSchedule}]
  securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: curl
      image: {{ .Values.images.curl | default (printf "%s/curlimages/curl:8.16.0" (.Values.images.mirror | default "docker.io" | trimSuffix "/")) | quote }}
      command:
        - curl
        - --silent
        - --show-error
        - --globoff
        - --max-time
        - "15"
        - --header
        - "Authorization: Bearer $(TOKEN)"
        {{- with .Values.proxy }}
        - --proxy
        - {{ quote . }}
        {{- end }}
        {{- if .Values.ca }}
        - --cacert
        - /ca/ca.crt
        {{- end }}
        {{- range .Values.installer.gpuNodes }}
        - --data
        - {{ printf "node=%s" . | quote }}
        {{- end }}
        - --output
        - /dev/termination-log
        - --write-out
        - "fleetwatch answered with status %{http_code}\n"
        - "{{ include "fleetwatch.ingestUrl" . }}/{{ .Values.installer.question }}?cluster={{ .Values.cluster }}"
      env:
        - {name: TOKEN, valueFrom: {secretKeyRef: {name: fleetwatch-probe, key: token}}}
      terminationMessagePolicy: FallbackToLogsOnError
      resources: {requests: {cpu: 10m, memory: 16Mi}, limits: {memory: 64Mi}}
      securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
  {{- if .Values.ca }}
      volumeMounts: [{name: ca, mountPath: /ca, readOnly: true}]
  volumes: [{name: ca, configMap: {name: fleetwatch-probe}}]
  {{- end }}
{{- end }}
