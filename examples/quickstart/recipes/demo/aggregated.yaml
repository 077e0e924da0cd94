# yaml-language-server: $schema=../../../../schemas/recipe.json
schema: 2
name: demo-aggregated
engine: sglang
frontend:
  type: sglang
resources:
  gpus_per_node: 8
roles:
  agg:
    nodes: 1
    workers: 1
    gpus: 4
    args:
      tensor-parallel-size: 4
      context-length: 9472
      stream-interval: 10
benchmark:
  type: sa-bench
  # InferenceX sends 10 requests and 2 warm-ups for each slot. Fewer keep this example short.
  num_prompts_mult: 2
  num_warmup_mult: 0
