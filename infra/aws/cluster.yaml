# ray up infra/aws/cluster.yaml; ray dashboard infra/aws/cluster.yaml
# The head holds the lease and the driver, so it is on demand. Workers are spot: a lost one costs a batch.
cluster_name: sentibank
auth_mode: token
max_workers: 12
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  container_name: sentibank
  image: my-registry/deepsentibank:gpu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m7a.xlarge
      BlockDeviceMappings: &disk [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 150, VolumeType: gp3}}]
  cpu:
    min_workers: 0
    max_workers: 8
    resources: {}
    node_config:
      InstanceType: c7a.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: sentibank}
      BlockDeviceMappings: *disk
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {}
    node_config:
      InstanceType: g6.xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: sentibank}
      BlockDeviceMappings: *disk

# The image has everything. Ray's default set-up would install a nightly build over it.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []
