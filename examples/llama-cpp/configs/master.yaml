# yaml-language-server: $schema=../../../schemas/master.json
smollm2-cpu-llama-cpp:
  # A label only: a local run starts no container.
  image: llama-server
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  model-prefix: smollm2
  runner: cpu
  precision: q8
  framework: llama-cpp
  # One engine serves all the concurrencies of a multi-node entry, even on one node.
  multinode: true
  srt-recipe-dir: smollm2
  scenarios:
    fixed-seq-len:
      - isl: 32
        osl: 16
        search-space:
          - conc-list: [1, 2, 4]
            srt-recipe: llama-server.yaml
            num-nodes: 1
            worker: { num-worker: 1, tp: 1, ep: 1, dp-attn: false }
