# One study on Kubernetes, with KubeRay 1.6 or later. Replace every CHANGE-ME, then: kubectl apply -f deploy/rayjob.yaml
# First: kubectl create secret generic alzray-key --from-literal=subject.key="$(openssl rand -hex 32)"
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
              env:
                - {name: ALZRAY_NODES, value: "{count: 8, cpus: 8, gpus: 1}"}   # the worker group below, at its largest
                - {name: NVIDIA_VISIBLE_DEVICES, value: void}
              # The key that tells which subjects a model trained on must outlive this pod.
              volumeMounts: [{name: key, mountPath: /srv/alzray/subject.key, subPath: subject.key}]
              resources:
                limits: {cpu: "4", memory: 16Gi}
          volumes: [{name: key, secret: {secretName: alzray-key}}]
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
