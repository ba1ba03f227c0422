# `ray up cluster.yaml`: a CPU head and up to 64 GPUs on AWS, with storage on S3. Replace every CHANGE-ME first.
cluster_name: alzray
max_workers: 16
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  use_internal_ips: true   # choose a private subnet below, and reach it over your VPN
  cache_stopped_nodes: false   # a stopped node's disk would keep copies of participants' data

auth:
  ssh_user: ubuntu

initialization_commands: []   # for a private image, log in to its registry here

docker:
  image: CHANGE-ME/alzray:cuda
  container_name: alzray
  run_options:
    - --ulimit nofile=65536:65536
    - --env ALZRAY_CACHE=s3://CHANGE-ME/cache
    - --env MLFLOW_TRACKING_URI=https://CHANGE-ME

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}   # keeps the head for the job's driver
    node_config: &node
      InstanceType: m6i.2xlarge
      ImageId: ami-CHANGE-ME   # Ubuntu with Docker, NVIDIA's container toolkit, and driver 580 or later
      # Without a group of your own, Ray makes one that opens SSH to the world. Let this one admit itself and your VPN.
      SecurityGroupIds: [sg-CHANGE-ME]
      SubnetIds: [subnet-CHANGE-ME]
      IamInstanceProfile: {Name: CHANGE-ME-head}   # may start and stop instances, and use the bucket
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 500, VolumeType: gp3, Encrypted: true}}]
  gpu:
    min_workers: 0
    max_workers: 16
    resources: {CPU: 48, GPU: 4}
    node_config:
      <<: *node
      InstanceType: g6.12xlarge
      IamInstanceProfile: {Name: CHANGE-ME-worker}   # may use the bucket

# Holds the token from `ray get-auth-token --generate`, and the key by which models know their training subjects.
# Make that once, and keep it: openssl rand -hex 32 > ~/.ray/subject.key
file_mounts:
  ~/.ray: ~/.ray

# The image has everything. Left out, these would install Ray's nightly build over it.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - test -e "$ALZRAY_HOME/subject.key" || cp ~/.ray/subject.key "$ALZRAY_HOME/"
  - ray stop
  - >-
    ray start --head --port=6379 --num-cpus=0 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address="$RAY_HEAD_IP:6379" --disable-usage-stats
