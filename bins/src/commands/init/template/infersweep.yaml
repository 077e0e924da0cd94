# yaml-language-server: $schema=schemas/project.json
format: 1
configs: [configs/master.yaml] # what to measure
recipes: [recipes] # how to start the engines

# The simulator stands in for SGLang, so this needs no GPU and no download, and its numbers
# describe no real hardware. To measure your own, name a real model in configs/master.yaml and
# delete everything from here to `limit`.
simulate: true
simulator:
  speed: 5
evals:
  # A simulated eval asks made-up sums, and a real one GSM8K's 1,319 questions.
  limit: 20

# What a GPU costs, for the report's dollars per million tokens.
# prices:
#   b200: { usd-per-gpu-hour: 2.40 }

# The repository that the links in perf-changelog.yaml point to.
# repository: https://github.com/OWNER/NAME

# Levels for the rules that `infersweep check --reference` lists: off, warning or error.
# rules:
#   gpu-count: warning
