# yaml-language-server: $schema=../../../../schemas/recipe.json
schema: 2
name: smollm2-llama-server
engine:
  type: command
  command:
    - llama-server
    - --model
    - $GGUF
    - --alias
    - smollm2
    - --host
    - "{host}"
    - --port
    - "{port}"
    - --parallel
    - "{concurrency}"
    # The slots share this, and a GSM8K question with its examples needs up to 2,048.
    - --ctx-size
    - "8192"
    # One thread leaves a core for the load generator on the smallest machine.
    - --threads
    - "1"
    - --cache-ram
    - "0"
    - --offline
  served_model_name: smollm2
  health_path: /health
benchmark:
  type: sa-bench
  # InferenceX sends 10 requests and 2 warm-ups for each slot. Fewer keep this example short.
  num_prompts_mult: 2
  num_warmup_mult: 1
  # The model's template would fill three quarters of each short prompt with the same cached text.
  use_chat_template: false
