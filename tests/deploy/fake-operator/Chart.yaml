apiVersion: v2
name: fake-operator
description: Stands in for the VictoriaMetrics operator's chart. It defines VMAgent, with no schema, and runs nothing.
version: 0.67.2
