# Keeps a verdict on each pull request as a comment. It runs none of the pull request's code.
name: Sign-off

on:
  workflow_run:
    workflows: [Run Sweep]
    types: [completed]
  issue_comment:
    types: [created, edited, deleted]
  pull_request_review:
    types: [submitted, edited, dismissed]

permissions:
  actions: read
  checks: read
  contents: read
  pull-requests: write

jobs:
  signoff:
    # A review of a fork's pull request gets a token that cannot post.
    if: >-
      github.event.workflow_run.pull_requests[0].number ||
      github.event.issue.pull_request ||
      github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    # One at a time, so that an older verdict never replaces a newer one.
    concurrency: >-
      signoff-${{
        github.event.pull_request.number ||
        github.event.issue.number ||
        github.event.workflow_run.pull_requests[0].number }}
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          repository: ${{ vars.INFERSWEEP_REPOSITORY }}
          ref: ${{ vars.INFERSWEEP_REF }}
          path: infersweep
          persist-credentials: false
      - uses: ./infersweep
        with:
          stage: signoff
