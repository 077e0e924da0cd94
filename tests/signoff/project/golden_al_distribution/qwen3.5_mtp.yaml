# Invented figures.
qwen3.5-397b-a17b-nvfp4:
  thinking_on: { 1: 1.8, 2: 2.6, 3: 3.25 }
  thinking_off: { 1: 1.7, 2: 2.5, 3: 3.1 }
