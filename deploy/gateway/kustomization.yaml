apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [firescreen.yaml, redis.yaml]

images:
  - {name: firescreen, newName: registry.example.com/firescreen, newTag: 0.2.0}

configMapGenerator:
  - name: firescreen
    files: [policy.yaml]
    # Under one name, an edit reloads the running pods. A new name would restart them.
    options: {disableNameSuffixHash: true}
