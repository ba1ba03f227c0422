# One study on Kubernetes, with KubeRay 1.6 or later. Replace every CHANGE-ME, then: kubectl apply -f deploy/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: alzray-study
spec:
  entrypoint: alzray run s3://CHANGE-ME/study.yaml --out s3://CHANGE-ME/runs/first
  backoffLimit: 2   # a retry resumes the study
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          securityContext: &user {runAsNonRoot: true, runAsUser: 1000}
          containers:
            - name: head
              image: &image CHANGE-ME/alzray:cuda
              # A Secret with ALZRAY_CACHE, MLFLOW_TRACKING_URI and the AWS_* variables for the bucket.
              envFrom: &settings [{secretRef: {name: alzray}}]
              env: [{name: NVIDIA_VISIBLE_DEVICES, value: void}]
              resources:
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            securityContext: *user
            containers:
              - name: worker
                image: *image
                envFrom: *settings
                resources:
                  limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}
