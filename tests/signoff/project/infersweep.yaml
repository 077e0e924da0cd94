repository: https://git.example/acme/bench
