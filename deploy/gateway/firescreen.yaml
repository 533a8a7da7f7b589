apiVersion: apps/v1
kind: Deployment
metadata:
  name: firescreen
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app: firescreen}
  template:
    metadata:
      labels: {app: firescreen}
    spec:
      automountServiceAccountToken: false
      # The pause below, 30 s for calls in flight, and time to write the last audit lines.
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: firescreen}
      containers:
        - name: firescreen
          image: firescreen
          args: [serve, /etc/firescreen/policy.yaml]
          env:
            - {name: REDIS_URL, value: "redis://firescreen-redis:6379"}
          ports:
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            initialDelaySeconds: 10
          lifecycle:
            # The Service goes on sending connections for a moment after a pod is told to stop.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 128Mi}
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
        - {name: policy, configMap: {name: firescreen}}
        - {name: secrets, secret: {secretName: firescreen}}
---
apiVersion: v1
kind: Service
metadata:
  name: firescreen
spec:
  selector: {app: firescreen}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: firescreen
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: firescreen}
