# yaml-language-server: $schema=../../schemas/cluster.json
# The 12-node Slurm cluster that `.ci/slurm-up` starts on one machine.
format: 1
name: loopback
scheduler: slurm
partition: batch
gpus-per-node: 4
container-runtime: none
# The nodes share one machine, so each server listens only on its own node's address.
bind: node
time-limit: 30m
watchdog: 5m
retries: 1
