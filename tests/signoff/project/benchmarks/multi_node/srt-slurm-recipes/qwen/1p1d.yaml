name: qwen-1p1d
model: { path: qwen, container: sglang, precision: fp4 }
frontend: { type: dynamo }
resources:
  gpu_type: b200
  gpus_per_node: 8
  prefill_nodes: 1
  decode_nodes: 1
  prefill_workers: 1
  decode_workers: 1
backend:
  type: sglang
  sglang_config:
    prefill:
      served-model-name: acme/Qwen-FP4
      tensor-parallel-size: 8
      disaggregation-mode: prefill
      disaggregation-transfer-backend: nixl
    decode:
      served-model-name: acme/Qwen-FP4
      tensor-parallel-size: 8
      disaggregation-mode: decode
      disaggregation-transfer-backend: nixl
      mem-fraction-static: 0.8
benchmark:
  type: sa-bench
  isl: 8192
  osl: 1024
  concurrencies: 64x256
  use_chat_template: false
