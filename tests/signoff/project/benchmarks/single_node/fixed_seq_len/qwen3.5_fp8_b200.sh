#!/usr/bin/env bash
python3 -m sglang.launch_server --model-path "$MODEL" --tp "$TP" \
  --mem-fraction-static 0.8 &
infersweep bench --base-url http://127.0.0.1:30000 --max-concurrency "$CONC"
