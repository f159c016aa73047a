apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: sentibank-train
spec:
  entrypoint: sentibank train --recipe finetune --name tuned --gpus 4 --lake s3://my-bucket/lake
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
        maxReplicas: 2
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
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: sentibank
            containers:
              - name: worker
                image: deepsentibank:gpu
                resources:
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
