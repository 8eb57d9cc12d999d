# Asks fleetwatch one question and leaves the answer in its own status. install.sh then deletes it.
apiVersion: v1
kind: Pod
metadata:
  generateName: fleetwatch-probe-
  namespace: "@SHIPPER_NAMESPACE@"
  labels: {@LABELS@}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  tolerations: [{operator: Exists, effect: NoSchedule}]
  securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: curl
      image: "@CURL_IMAGE@"
      command:
        - curl
        - --silent
        - --show-error
        - --globoff
        - --max-time
        - "15"
        - --header
        - "Authorization: Bearer $(TOKEN)"
        - --output
        - /dev/termination-log
        - --write-out
        - "fleetwatch answered with status %{http_code}\n"
        - "@INGEST_URL@/@QUESTION@?cluster=@CLUSTER@"
      env:
        - name: TOKEN
          valueFrom: {secretKeyRef: {name: fleetwatch-probe, key: token}}
      terminationMessagePolicy: FallbackToLogsOnError
      resources: {requests: {cpu: 10m, memory: 16Mi}, limits: {memory: 64Mi}}
      securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
