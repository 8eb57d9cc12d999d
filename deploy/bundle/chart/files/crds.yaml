apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: noderemediations.fleetwatch.trainy.ai
spec:
  group: fleetwatch.trainy.ai
  scope: Cluster
  names: {kind: NodeRemediation, plural: noderemediations, singular: noderemediation, shortNames: [nr]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Attempt, type: integer, jsonPath: .status.attempt}
        - {name: Action, type: string, jsonPath: .status.action}
        - {name: Message, type: string, jsonPath: .status.message}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: One node's way from a fault back to service. It has its node's name. Delete it to take over by hand.
          type: object
          properties:
            spec:
              type: object
              properties:
                action:
                  description: In one that you make, the repair to start with. Cool, ResetGpu, Reboot, PowerCycle, Provider or Person.
                  type: string
                approvedAttempt:
                  description: Approves the attempt of this number.
                  type: integer
                paused:
                  description: Nothing more is done, whatever the backend says.
                  type: boolean
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepools.fleetwatch.trainy.ai
spec:
  group: fleetwatch.trainy.ai
  scope: Cluster
  names: {kind: NodePool, plural: nodepools, singular: nodepool}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Nodes, type: integer, jsonPath: .status.nodes}
        - {name: Healthy, type: integer, jsonPath: .status.healthy}
        - {name: Desired, type: integer, jsonPath: .spec.desiredHealthy}
        - {name: Valid, type: string, jsonPath: ".status.conditions[0].status"}
      schema:
        openAPIV3Schema:
          description: Nodes that the controller manages together. A node belongs to the first pool, by name, that selects it.
          type: object
          properties:
            spec:
              type: object
              properties:
                nodeSelector:
                  description: The labels that its nodes have.
                  type: object
                  additionalProperties: {type: string}
                desiredHealthy:
                  description: While this many nodes are healthy, repaired ones stay in standby. Without it, none does.
                  type: integer
                expectedGpus:
                  description: How many GPUs a node must offer before it is validated.
                  type: integer
                minBusBandwidthGbs:
                  description: The least that NCCL's all-reduce must reach, in GB/s.
                  type: number
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
