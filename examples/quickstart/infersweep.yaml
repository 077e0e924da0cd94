# yaml-language-server: $schema=../../schemas/project.json
format: 1
configs: [configs/master.yaml]
recipes: [recipes]

# The simulator stands in for SGLang, so this needs no GPU and no download.
simulate: true
simulator:
  speed: 7

evals:
  data: questions
