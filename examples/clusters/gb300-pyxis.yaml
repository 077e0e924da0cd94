# yaml-language-server: $schema=../../schemas/cluster.json
# A model for a rack of GB300 nodes with pyxis and enroot. Its names and paths are made up.
# docs/clusters.md describes every key.
format: 1
name: gb300
scheduler: slurm
partition: batch
account: benchmarks
gpus-per-node: 4
# Keep each job within one NVLink domain.
segment: true
sbatch-options:
  mem: 0

default-time-limit: 4h # for recipes that name none
retries: 2 # after a node failure or preemption
max-jobs: 4 # queued or running at once
watchdog: 30m # without progress

# The login node is x86-64 and the compute nodes are Arm, so they need a build of their own.
arch: aarch64
binary: /shared/bin/aarch64/infersweep

container-runtime: pyxis
# `enroot import` into this folder spares every node a pull.
image-dirs: [/shared/images]
images:
  dynamo-sglang: "{image}" # whatever the master entry names
  nginx-sqsh: nginx:1.27.4
# Setup scripts, and the etcd and nats-server programs. Containers see it as /configs.
configs: /shared/srt-slurm/configs
mounts:
  /shared/hf-cache: /hf-cache

models:
  qwen3.5-fp4: /scratch/models/Qwen3.5-397B-A17B-NVFP4
  Qwen3.5-397B-A17B-NVFP4: /scratch/models/Qwen3.5-397B-A17B-NVFP4
# The login node has no /scratch.
node-local: [/scratch]

preamble: ulimit -n 1048576
fabric:
  rdma-devices: [mlx5_0, mlx5_1, mlx5_2, mlx5_3]
env:
  HF_HOME: /hf-cache
  NCCL_IB_HCA: "@fabric.rdma-devices"
