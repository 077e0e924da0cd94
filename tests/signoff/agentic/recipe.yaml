base:
  name: qwen-agentic
  model: { path: qwen, container: sglang, precision: fp4 }
  frontend: { type: dynamo }
  resources: { gpu_type: b300, gpus_per_node: 8, agg_nodes: 1, agg_workers: 1, gpus_per_agg: 4 }
  backend:
    type: sglang
    sglang_config:
      aggregated:
        served-model-name: acme/Qwen-FP4
        tensor-parallel-size: 4
        speculative-algorithm: NEXTN
        speculative-num-steps: 3
        speculative-eagle-topk: 1
        speculative-num-draft-tokens: 4
  benchmark:
    type: custom
    command: bash /infmax-workspace/benchmarks/multi_node/agentic_srt.sh
zip_override_cap:
  backend:
    sglang_config:
      aggregated:
        max-running-requests: [16, 64]
