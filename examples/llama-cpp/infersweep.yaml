# yaml-language-server: $schema=../../schemas/project.json
format: 1
configs: [configs/master.yaml]
recipes: [recipes]

evals:
  # By default only 8k1k jobs at concurrency 16 or more get an eval.
  every-config: true
  data: questions
  # A CPU is slow, so ask little.
  limit: 3
  max-tokens: 32
