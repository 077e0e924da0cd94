
qwen-agentic:
  image: lmsysorg/sglang:v0.5.19-cu130
  model: acme/Qwen-FP4
  model-prefix: qwen3.5
  runner: cluster:b300-lab
  precision: fp4
  framework: dynamo-sglang
  multinode: true
  disagg: false
  scenarios:
    agentic-coding:
    - search-space:
      - spec-decoding: mtp
        conc-list: [32]
        prefill:
          num-worker: 1
          tp: 4
          ep: 1
          dp-attn: false
          additional-settings:
          - CONFIG_FILE=recipes/qwen/agentic/tp4.yaml:zip_override_cap[1]
          - SYNTHETIC_ACCEPTANCE=true
          - SYNTHETIC_ACCEPTANCE_LENGTH=3.25
        decode: { num-worker: 0, tp: 4, ep: 1, dp-attn: false }
