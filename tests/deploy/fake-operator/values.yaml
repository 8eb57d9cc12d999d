global: {image: {registry: ""}, imagePullSecrets: []}
annotations: {}
crds: {annotations: {}}
env: []
