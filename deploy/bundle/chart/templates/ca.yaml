{{- include "fleetwatch.ca" (list . "fleetwatch-ca" .Release.Namespace) }}
