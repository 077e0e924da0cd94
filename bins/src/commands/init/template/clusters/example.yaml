# yaml-language-server: $schema=../schemas/cluster.json
# A Slurm cluster, used only when `--cluster` names it. Fill in your site's names, then read the
# batch scripts before you submit any:
#   infersweep run --cluster clusters/example.yaml --dry-run
format: 1
name: example
scheduler: slurm
partition: batch # `sinfo` lists them
# account: benchmarks
gpus-per-node: 8

default-time-limit: 4h # for recipes that name none
retries: 2 # after a node failure or preemption
max-jobs: 4 # queued or running at once

container-runtime: pyxis # or apptainer, or none
# Images that are already imported, and weights that are already downloaded.
# image-dirs: [/shared/images]
# models:
#   example/demo-70b: /shared/models/demo-70b

# For Dynamo: the folder with the etcd and nats-server programs.
# configs: /shared/srt-slurm/configs
