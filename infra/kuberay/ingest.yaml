apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: sentibank-ingest
spec:
  entrypoint: sentibank ingest s3://my-bucket/lists/photos.csv --lake s3://my-bucket/lake
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  backoffLimit: 2  # A second attempt does only what the first left.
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
