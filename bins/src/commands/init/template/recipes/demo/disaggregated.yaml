# yaml-language-server: $schema=../../schemas/recipe.json
# Two topologies in one file. aggregated.yaml explains the keys.
base:
  schema: 2
  name: demo-disaggregated
  engine: sglang
  frontend:
    type: dynamo # routes each request to a prefill worker, then to a decode worker
    enable_multiple_frontends: false
  resources:
    gpus_per_node: 8
  roles:
    prefill: # reads prompts
      nodes: 1
      workers: 1
      gpus: 4
      args: &args
        tensor-parallel-size: 4
        context-length: 9472
        stream-interval: 50
        disaggregation-transfer-backend: nixl
    decode: # writes replies
      nodes: 1
      workers: 1
      gpus: 4
      args: *args # the same as prefill's
  benchmark:
    type: sa-bench
    num_prompts_mult: 1
    num_warmup_mult: 0

# A variant says only what differs from `base`. To see the whole of it:
#   infersweep recipe show recipes/demo/disaggregated.yaml:override_wide
override_wide:
  roles:
    prefill:
      workers: 2
    decode:
      gpus: 8 # one wide worker, with its experts spread over the GPUs
      args:
        tensor-parallel-size: 8
        expert-parallel-size: 8
        data-parallel-size: 8
        enable-dp-attention: true
