qwen-disagg:
  image: lmsysorg/sglang:v0.5.13-cu130
  model: acme/Qwen-FP4
  model-prefix: qwen3.5
  runner: b200
  precision: fp4
  framework: dynamo-sglang
  multinode: true
  disagg: true
  kv-p2p-transfer: nixl
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - conc-list: [64, 256]
        prefill:
          num-worker: 1
          tp: 8
          ep: 1
          dp-attn: false
          additional-settings: [CONFIG_FILE=recipes/qwen/1p1d.yaml]
        decode: { num-worker: 1, tp: 8, ep: 1, dp-attn: false }

qwen-single:
  image: lmsysorg/sglang:v0.5.14-cu130
  model: acme/Qwen-FP8
  model-prefix: qwen3.5
  runner: b200
  precision: fp8
  framework: sglang
  multinode: false
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - { tp: 8, conc-start: 4, conc-end: 4 }
      - { tp: 4, conc-start: 4, conc-end: 256 }
