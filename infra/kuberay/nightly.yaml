# RayCronJob needs the operator's RayCronJob feature gate. It may start two runs at once; the lease lets one work.
apiVersion: v1
kind: ConfigMap
metadata:
  name: sentibank-job
data:
  job.toml: |
    lake = "s3://my-bucket/lake"
    sources = ["s3://my-bucket/lists/{date}.csv"]
    lookback_days = 30
---
apiVersion: ray.io/v1
kind: RayCronJob
metadata:
  name: sentibank-nightly
spec:
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  jobTemplate:
    entrypoint: sentibank nightly /etc/sentibank/job.toml
    activeDeadlineSeconds: 79200
    shutdownAfterJobFinishes: true
    ttlSecondsAfterFinished: 600
    rayClusterSpec:
      rayVersion: "2.61.0"
      authOptions: {mode: token}
      enableInTreeAutoscaling: true
      headGroupSpec:
        rayStartParams: {num-cpus: "0"}
        template:
          spec:
            serviceAccountName: sentibank
            containers:
              - name: head
                image: deepsentibank:cpu
                resources:
                  limits: {cpu: "4", memory: 16Gi}
                volumeMounts: [{name: job, mountPath: /etc/sentibank}]
            volumes: [{name: job, configMap: {name: sentibank-job}}]
      workerGroupSpecs:
        - groupName: cpu
          minReplicas: 0
          maxReplicas: 8
          rayStartParams: {}
          template:
            spec:
              serviceAccountName: sentibank
              containers:
                - name: worker
                  image: deepsentibank:cpu
                  resources:
                    limits: {cpu: "8", memory: 16Gi}
        - groupName: gpu
          minReplicas: 0
          maxReplicas: 2
          rayStartParams: {}
          template:
            spec:
              serviceAccountName: sentibank
              containers:
                - name: worker
                  image: deepsentibank:gpu
                  resources:
                    limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
