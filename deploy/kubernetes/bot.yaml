# Replicas keep nothing of their own. Their settings are in the Secrets launchrail-bot and launchrail-app-key.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: launchrail-bot
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: launchrail-bot}
  template:
    metadata:
      labels: {app: launchrail-bot}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8377"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: launchrail-bot}
      containers:
        - name: bot
          image: launchrail-bot
          args: [bot]
          ports:
            - {name: http, containerPort: 8377}
          envFrom:
            - secretRef: {name: launchrail-bot}
          env:
            - {name: LAUNCHRAIL_SERVER__PUBLIC_URL, value: "https://launchrail.example.com"}
            - {name: LAUNCHRAIL_GITHUB__PRIVATE_KEY_FILE, value: /etc/launchrail/app.pem}
            # Named, so that a pod does not start without them and make its own.
            - name: LAUNCHRAIL_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: launchrail-bot, key: LAUNCHRAIL_DATABASE_URL}
            - name: LAUNCHRAIL_SERVER__API_TOKEN
              valueFrom:
                secretKeyRef: {name: launchrail-bot, key: LAUNCHRAIL_SERVER__API_TOKEN}
          startupProbe: # a migration runs before the port opens
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop: # until the Service has stopped sending to it
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/launchrail}
            - {name: tmp, mountPath: /tmp}
            - {name: app-key, mountPath: /etc/launchrail, readOnly: true}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - name: app-key
          secret: {secretName: launchrail-app-key, defaultMode: 0440}
---
apiVersion: v1
kind: Service
metadata:
  name: launchrail-bot
spec:
  selector: {app: launchrail-bot}
  ports:
    - {name: http, port: 8377, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: launchrail-bot
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: launchrail-bot}
