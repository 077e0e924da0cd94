# yaml-language-server: $schema=../../../../schemas/recipe.json
base:
  schema: 2
  name: demo-disaggregated
  engine: sglang
  frontend:
    type: dynamo
    enable_multiple_frontends: false
  resources:
    gpus_per_node: 8
  roles:
    prefill:
      nodes: 1
      workers: 1
      gpus: 4
      args: &args
        tensor-parallel-size: 4
        context-length: 9472
        stream-interval: 10
        disaggregation-transfer-backend: nixl
    decode:
      nodes: 1
      workers: 1
      gpus: 4
      args: *args
  benchmark:
    type: sa-bench
    num_prompts_mult: 2
    num_warmup_mult: 0

# A variant says only what differs from `base`.
override_wide:
  roles:
    prefill:
      workers: 2
    decode:
      gpus: 8
      args:
        tensor-parallel-size: 8
        expert-parallel-size: 8
        data-parallel-size: 8
        enable-dp-attention: true
