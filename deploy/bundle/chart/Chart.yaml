apiVersion: v2
name: fleetwatch-cluster
description: The node agent, the remediation controller and the shippers of one GPU cluster
version: 0.1.0
appVersion: 0.1.0
