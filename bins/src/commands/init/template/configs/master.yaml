# yaml-language-server: $schema=../schemas/master.json
# Each top-level key is a config: one model on one engine and one kind of GPU.
# `infersweep run KEY` measures it, and `infersweep check` compares it with its recipes.

# One worker does both prefill and decode.
demo-aggregated:
  image: lmsysorg/sglang:v0.5.14-cu130 # the engine's container
  model: example/demo-70b # a name on the Hugging Face hub
  model-prefix: demo # the model's short name in results
  runner: b200 # the kind of GPU
  precision: fp8
  framework: sglang
  multinode: true # one deployment serves every concurrency, on one node or many
  srt-recipe-dir: demo # under recipes/
  scenarios:
    fixed-seq-len:
      - isl: 8192 # tokens in a prompt
        osl: 1024 # tokens in a reply
        search-space: # one entry for each topology
          - conc-list: [1, 4, 12] # requests in flight: each number is a point on the curve
            srt-recipe: aggregated.yaml
            num-nodes: 1
            worker: { num-worker: 1, tp: 4, ep: 1, dp-attn: false } # as in the recipe

# Prefill and decode have workers of their own, behind a Dynamo frontend.
demo-disaggregated:
  image: lmsysorg/sglang:v0.5.14-cu130
  model: example/demo-70b
  model-prefix: demo
  runner: b200
  precision: fp8
  framework: dynamo-sglang
  kv-p2p-transfer: nixl # how the KV cache gets from prefill to decode
  multinode: true
  disagg: true
  srt-recipe-dir: demo
  scenarios:
    fixed-seq-len:
      - isl: 8192
        osl: 1024
        search-space:
          - conc-list: [4, 12]
            srt-recipe: disaggregated.yaml:base # FILE:VARIANT
            prefill: { num-worker: 1, tp: 4, ep: 1, dp-attn: false }
            decode: { num-worker: 1, tp: 4, ep: 1, dp-attn: false }
          - conc-list: [32, 128, 384]
            srt-recipe: disaggregated.yaml:override_wide
            prefill: { num-worker: 2, tp: 4, ep: 1, dp-attn: false }
            decode: { num-worker: 1, tp: 8, ep: 8, dp-attn: true }
