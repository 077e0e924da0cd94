# yaml-language-server: $schema=../../schemas/recipe.json
# How to start the workers of one topology. The config supplies the model and the image.
# `infersweep run demo-aggregated --dry-run` prints the commands that this becomes.
schema: 2
name: demo-aggregated
engine: sglang
frontend: # what receives the requests
  type: sglang
resources:
  gpus_per_node: 8
roles:
  agg: # prefill and decode in one worker
    nodes: 1
    workers: 1
    gpus: 4 # for each worker
    args: # the engine's own flags, without their dashes
      tensor-parallel-size: 4
      context-length: 9472 # at least a prompt and its reply
      stream-interval: 50
benchmark:
  type: sa-bench
  # Requests and warm-ups for each concurrency slot. Delete both for a real measurement: the
  # defaults are 10 and 2.
  num_prompts_mult: 1
  num_warmup_mult: 0
