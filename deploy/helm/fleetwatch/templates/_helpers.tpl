{{- define "fleetwatch.name" -}}
{{ ternary .Release.Name (printf "%s-fleetwatch" .Release.Name) (contains "fleetwatch" .Release.Name) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "fleetwatch.selector" -}}
app.kubernetes.io/name: fleetwatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "fleetwatch.labels" -}}
{{ include "fleetwatch.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "fleetwatch.env" -}}
- {name: FLEETWATCH_API_ADDR, value: ":8080"}
- {name: FLEETWATCH_EXTERNAL_URL, value: {{ required "set externalUrl to the console's URL" .externalUrl | quote }}}
- {name: FLEETWATCH_INGEST_URL, value: {{ required "set ingestUrl to the URL that clusters push to" .ingestUrl | quote }}}
- {name: FLEETWATCH_IMAGE_REPOSITORY, value: {{ .image.clusterRepository | default (dir .image.repository | trimSuffix ".") | quote }}}
{{- with .image.tag }}
- {name: FLEETWATCH_IMAGE_TAG, value: {{ quote . }}}
{{- end }}
- {name: FLEETWATCH_DATABASE_URL, valueFrom: {secretKeyRef: {{ toJson .database.url }}}}
- {name: FLEETWATCH_CLICKHOUSE_URL, valueFrom: {secretKeyRef: {{ toJson .clickhouse.url }}}}
{{- with .kafka }}
- {name: FLEETWATCH_KAFKA_BROKERS, value: {{ required "set kafka.brokers" .brokers | quote }}}
- {name: FLEETWATCH_KAFKA_PARTITIONS, value: {{ quote .partitions }}}
- {name: FLEETWATCH_KAFKA_TLS, value: {{ quote .tls }}}
{{- if .caSecret }}
- {name: FLEETWATCH_KAFKA_CA_FILE, value: /secrets/kafka/ca.crt}
{{- end }}
{{- if .user }}
- {name: FLEETWATCH_KAFKA_USER, value: {{ quote .user }}}
- {name: FLEETWATCH_KAFKA_PASSWORD, valueFrom: {secretKeyRef: {{ toJson .password }}}}
- {name: FLEETWATCH_KAFKA_SASL_MECHANISM, value: {{ quote .saslMechanism }}}
{{- end }}
{{- end }}
{{- end }}

{{- define "fleetwatch.gatewayEnv" -}}
{{- if and .proxyProtocol (not .trustedProxies) }}
{{- fail "ingest.proxyProtocol needs the load balancer's ranges in ingest.trustedProxies" }}
{{- end }}
{{- if and (eq .service.type "ClusterIP") (not .trustedProxies) }}
{{- fail "behind a proxy every sender would have the proxy's address: put its ranges in ingest.trustedProxies" }}
{{- end }}
- {name: FLEETWATCH_FORWARDED_HEADER, value: {{ quote .forwardedHeader }}}
{{- with .trustedProxies }}
- {name: FLEETWATCH_TRUSTED_PROXIES, value: {{ join "," . | quote }}}
{{- end }}
{{- if .proxyProtocol }}
- {name: FLEETWATCH_PROXY_PROTOCOL, value: "true"}
{{- end }}
{{- if .tlsSecret }}
- {name: FLEETWATCH_TLS_CERT, value: /secrets/tls/tls.crt}
- {name: FLEETWATCH_TLS_KEY, value: /secrets/tls/tls.key}
{{- end }}
{{- end }}

{{- define "fleetwatch.oidcEnv" -}}
- {name: FLEETWATCH_OIDC_ISSUER, value: {{ quote .issuer }}}
- {name: FLEETWATCH_OIDC_CLIENT_ID, value: {{ required "set oidc.clientId" .clientId | quote }}}
- {name: FLEETWATCH_OIDC_CLIENT_SECRET, valueFrom: {secretKeyRef: {{ toJson .clientSecret }}}}
- {name: FLEETWATCH_OIDC_ROLE, value: {{ join ";" .roles | required "set oidc.roles, or nobody can sign in" | quote }}}
{{- end }}
