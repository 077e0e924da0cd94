# yaml-language-server: $schema=../../../../schemas/recipe.json
schema: 2
name: smollm2-dynamo-mocker
model:
  # The mocker reads only the tokenizer and the config.
  path: $INFERSWEEP_MODEL
engine:
  type: mocker
  speedup_ratio: 1.0
frontend:
  type: dynamo
  # One frontend needs no nginx.
  enable_multiple_frontends: false
dynamo:
  # ZeroMQ, the default, would listen on every interface.
  event_plane: nats
environment:
  HF_HUB_OFFLINE: "1"
resources:
  gpus_per_node: 1
roles:
  prefill:
    nodes: 2
    workers: 2
    gpus: 1
    args:
      served-model-name: smollm2
      # This port, too, would be opened on every interface.
      bootstrap-ports: false
  decode:
    nodes: 1
    workers: 1
    gpus: 1
    args:
      served-model-name: smollm2
health_check:
  max_attempts: 18
  interval_seconds: 10
benchmark:
  type: sa-bench
  num_prompts_mult: 4
  num_warmup_mult: 1
