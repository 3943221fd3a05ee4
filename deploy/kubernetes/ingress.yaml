# Your controller must pass bodies of 2 GB, leave responses unbuffered, and wait 90 seconds for one.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: launchrail
spec:
  tls:
    - {hosts: [launchrail.example.com], secretName: launchrail-tls}
  rules:
    - host: launchrail.example.com
      http:
        paths:
          - path: /metrics # it needs no token, so it stays inside
            pathType: Prefix
            backend:
              service: {name: launchrail-closed, port: {number: 80}}
          - path: /
            pathType: Prefix
            backend:
              service: {name: launchrail-bot, port: {name: http}}
---
# It has no pods.
apiVersion: v1
kind: Service
metadata:
  name: launchrail-closed
spec:
  ports:
    - port: 80
