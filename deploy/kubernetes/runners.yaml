# A pool of runners. Scale it with kubectl, or with autoscaler.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: launchrail-runner
spec:
  selector:
    matchLabels: {app: launchrail-runner}
  template:
    metadata:
      labels: {app: launchrail-runner}
    spec:
      # On SIGTERM a runner finishes its jobs and takes no more. Its disk goes with the pod,
      # so keep this above your longest job.
      terminationGracePeriodSeconds: 7200
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # Only this container has the pool's key. It leaves a credential for this one pod.
        - name: join
          image: launchrail-runner
          args: [runners, join]
          env:
            - {name: LAUNCHRAIL_URL, value: "http://launchrail-bot:8377"}
            - name: LAUNCHRAIL_ENROLMENT_TOKEN
              valueFrom:
                secretKeyRef: {name: launchrail-pool, key: key}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: &mounts
            - {name: home, mountPath: /var/lib/launchrail}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: runner
          image: launchrail-runner
          args: [runner]
          envFrom:
            - secretRef: {name: launchrail-agents}
          env:
            # The defaults follow the node's size, not the pod's. Two jobs of 3 GB fit the limit below.
            - {name: LAUNCHRAIL_RUNNER__BUDGET__CODING, value: "1"}
            - {name: LAUNCHRAIL_RUNNER__BUDGET__VERIFY, value: "1"}
            - {name: LAUNCHRAIL_RUNNER__BUDGET__LIGHT, value: "1"}
            - {name: LAUNCHRAIL_RUNNER__CONTAINMENT__MEMORY_MB, value: "3072"}
            - {name: LAUNCHRAIL_RUNNER__BUDGET_FOLDER, value: /tmp/launchrail-budget}
          resources:
            requests: {cpu: "2", memory: 8Gi, ephemeral-storage: 20Gi}
            limits: {memory: 8Gi}
          securityContext: *confined
          volumeMounts: *mounts
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
# Jobs in a pod have no network of their own, so this keeps them from the rest of the cluster.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: launchrail-runner
spec:
  podSelector:
    matchLabels: {app: launchrail-runner}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app: launchrail-bot}
      ports:
        - port: 8377
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
