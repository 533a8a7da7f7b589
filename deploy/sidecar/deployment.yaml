# An agent with firescreen beside it. The agent's container never sees the Firecrawl key.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      terminationGracePeriodSeconds: 60
      containers:
        - name: agent
          image: registry.example.com/your-agent
          env:
            - {name: FIRECRAWL_API_URL, value: "http://127.0.0.1:8080"}
            # Firecrawl's clients want a key. The route ignores it.
            - {name: FIRECRAWL_API_KEY, value: unused}
      # With restartPolicy, this is ready before the agent starts, and stops after it.
      initContainers:
        - name: firescreen
          image: firescreen
          restartPolicy: Always
          # The image's own arguments would listen on every address.
          args: [serve, /etc/firescreen/policy.yaml]
          ports:
            - {name: admin, containerPort: 8081}
          startupProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
          resources:
            requests: {cpu: 50m, memory: 96Mi}
            limits: {memory: 768Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          # No subPath: a file mounted that way is never updated.
          volumeMounts:
            - {name: policy, mountPath: /etc/firescreen, readOnly: true}
            - {name: secrets, mountPath: /etc/firescreen-secrets, readOnly: true}
      volumes:
        - {name: policy, configMap: {name: firescreen-sidecar}}
        - {name: secrets, secret: {secretName: firescreen}}
