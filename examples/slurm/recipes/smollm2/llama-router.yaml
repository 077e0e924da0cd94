# yaml-language-server: $schema=../../../../schemas/recipe.json
schema: 2
name: smollm2-llama-router
model:
  # For the load generator's tokenizer. The servers read $GGUF.
  path: $INFERSWEEP_MODEL
engine:
  type: command
  command: [llama-server, --model, $GGUF, --host, "{host}", --port, "{port}", --offline]
  served_model_name: smollm2
frontend:
  type: sglang-router
  enable_multiple_frontends: false
  args:
    policy: round_robin
    worker-startup-check-interval: 1
resources:
  gpus_per_node: 1
roles:
  agg:
    nodes: 2
    workers: 2
    gpus: 1
    args:
      alias: smollm2
      parallel: "{concurrency}"
      ctx-size: 1024
      threads: 1
      cache-ram: 0
health_check:
  max_attempts: 18
  interval_seconds: 10
benchmark:
  type: sa-bench
  num_prompts_mult: 2
  num_warmup_mult: 0
