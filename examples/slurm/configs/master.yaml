# yaml-language-server: $schema=../../../schemas/master.json

# etcd, NATS and Dynamo's frontend, with mockers for two prefill workers and one decode worker.
smollm2-dynamo-mocker:
  # A label only: the loopback cluster starts no container.
  image: ai-dynamo
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  model-prefix: smollm2
  runner: cpu
  precision: mock
  framework: dynamo-mocker
  kv-p2p-transfer: none
  multinode: true
  disagg: true
  srt-recipe-dir: smollm2
  scenarios:
    fixed-seq-len:
      - isl: 256
        osl: 32
        search-space:
          - conc-list: [1, 4, 16]
            srt-recipe: dynamo-mocker.yaml
            prefill: { num-worker: 2, tp: 1, ep: 1, dp-attn: false }
            decode: { num-worker: 1, tp: 1, ep: 1, dp-attn: false }

# Two llama-servers on two nodes, behind sglang-router.
smollm2-llama-router:
  image: llama-server
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  model-prefix: smollm2
  runner: cpu
  precision: q8
  framework: llama-cpp
  multinode: true
  srt-recipe-dir: smollm2
  scenarios:
    fixed-seq-len:
      - isl: 32
        osl: 8
        search-space:
          - conc-list: [1, 2, 4]
            srt-recipe: llama-router.yaml
            num-nodes: 2
            worker: { num-worker: 2, tp: 1, ep: 1, dp-attn: false }
