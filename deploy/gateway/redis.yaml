# One Redis that keeps its data. While it is down, limited calls get 503.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: firescreen-redis
spec:
  serviceName: firescreen-redis
  selector:
    matchLabels: {app: firescreen-redis}
  template:
    metadata:
      labels: {app: firescreen-redis}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999}
      containers:
        - name: redis
          image: redis:7-alpine
          args: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec: {command: [sh, -c, redis-cli ping | grep -q PONG]}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: firescreen-redis
spec:
  selector: {app: firescreen-redis}
  ports:
    - {name: redis, port: 6379}
---
# Redis has no password here, and whoever reaches it can reset a budget.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: firescreen-redis
spec:
  podSelector:
    matchLabels: {app: firescreen-redis}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: firescreen}
      ports:
        - {port: 6379}
