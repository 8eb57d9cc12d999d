# Grafana fills in FLEETWATCH_URL (the API port) and FLEETWATCH_TOKEN (a viewer's) from its environment.
apiVersion: 1
datasources:
  - name: fleetwatch metrics
    uid: fleetwatch-prometheus
    type: prometheus
    access: proxy
    url: ${FLEETWATCH_URL}/prometheus
    jsonData:
      httpHeaderName1: Authorization
      httpMethod: POST
    secureJsonData:
      httpHeaderValue1: Bearer ${FLEETWATCH_TOKEN}
  - name: fleetwatch logs
    uid: fleetwatch-loki
    type: loki
    access: proxy
    url: ${FLEETWATCH_URL}
    jsonData:
      # Otherwise Grafana lists the PromQL rules again, as Loki's.
      manageAlerts: false
      httpHeaderName1: Authorization
    secureJsonData:
      httpHeaderValue1: Bearer ${FLEETWATCH_TOKEN}
  - name: fleetwatch traces
    uid: fleetwatch-tempo
    type: tempo
    access: proxy
    url: ${FLEETWATCH_URL}/tempo
    jsonData:
      httpHeaderName1: Authorization
    secureJsonData:
      httpHeaderValue1: Bearer ${FLEETWATCH_TOKEN}
