# yaml-language-server: $schema=../../schemas/project.json
format: 1
configs: [configs/master.yaml]
recipes: [recipes]
