# These call the infersweep on PATH: pre-commit cannot build a package of a Cargo workspace.
# They allow a placeholder link, since a branch has no pull request until it is pushed.
- id: infersweep-check
  name: infersweep check
  description: Checks the configs and recipes, and each against the other.
  entry: infersweep check --allow changelog-placeholder
  language: system
  files: \.(ya?ml|sh|md)$
  pass_filenames: false

- id: infersweep-changelog
  name: infersweep changelog check
  description: Checks that the branch only appends to the changelog.
  entry: infersweep changelog check --allow changelog-placeholder
  language: system
  files: (^|/)perf-changelog\.yaml$
  pass_filenames: false
