- config-keys:
    - qwen-*
  description:
    - "Add Qwen"
  pr-link: https://git.example/acme/bench/pull/1
