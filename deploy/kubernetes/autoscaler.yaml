# One pod for each coding job that waits or runs. It needs an adapter that serves
# max by (weight) (launchrail_jobs) as an external metric: every replica reports the same number.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: launchrail-runner
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: launchrail-runner}
  minReplicas: 1
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric:
          name: launchrail_jobs
          selector:
            matchLabels: {weight: coding}
        target: {type: AverageValue, averageValue: "1"}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 900} # a warm worktree is worth a wait
