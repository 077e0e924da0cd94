# yaml-language-server: $schema=../../../schemas/master.json

# One worker does both prefill and decode.
demo-aggregated:
  image: lmsysorg/sglang:v0.5.14-cu130
  model: example/demo-70b
  model-prefix: demo
  runner: b200
  precision: fp8
  framework: sglang
  multinode: true
  srt-recipe-dir: demo
  scenarios:
    fixed-seq-len:
      - isl: 8192
        osl: 1024
        search-space:
          - conc-list: [1, 4, 8]
            srt-recipe: aggregated.yaml
            num-nodes: 1
            worker: { num-worker: 1, tp: 4, ep: 1, dp-attn: false }

# Prefill and decode have workers of their own, behind a Dynamo frontend.
demo-disaggregated:
  image: lmsysorg/sglang:v0.5.14-cu130
  model: example/demo-70b
  model-prefix: demo
  runner: b200
  precision: fp8
  framework: dynamo-sglang
  kv-p2p-transfer: nixl
  multinode: true
  disagg: true
  srt-recipe-dir: demo
  scenarios:
    fixed-seq-len:
      - isl: 8192
        osl: 1024
        search-space:
          - conc-list: [4, 8]
            srt-recipe: disaggregated.yaml:base
            prefill: { num-worker: 1, tp: 4, ep: 1, dp-attn: false }
            decode: { num-worker: 1, tp: 4, ep: 1, dp-attn: false }
          - conc-list: [32, 64, 128]
            srt-recipe: disaggregated.yaml:override_wide
            prefill: { num-worker: 2, tp: 4, ep: 1, dp-attn: false }
            decode: { num-worker: 1, tp: 8, ep: 8, dp-attn: true }
