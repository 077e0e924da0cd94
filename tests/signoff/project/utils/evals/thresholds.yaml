default:
  gsm8k: 0.90
models:
  qwen3.5:
    gsm8k: 0.94
