apiVersion: v2
name: fake-operator
description: Stands in for the VictoriaMetrics operator's chart. Like that one, it leaves its CRDs behind. It runs nothing.
version: 0.67.2
