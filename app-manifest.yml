# The GitHub App that set-up creates. Set-up adds the addresses; with polling it leaves out the events.
name: Launchrail
description: Turns a comment into a verified, reviewed draft pull request, on your own machines.
public: false
default_permissions:
  metadata: read # who has write access
  contents: write # fetch, push agent branches, merge
  issues: write # read commands, comment, react
  pull_requests: write # open drafts, answer reviews
  checks: write # agent/verify, agent/review, agent/proof
  actions: read # the log of a failed CI job
  statuses: read # CI that reports by commit status
  deployments: write # /agent deploy
  members: read # teams under `approvers`
  merge_queues: read # hear which commit the merge queue wants checked
  # No `workflows`: GitHub itself then refuses an agent's edit to .github/workflows.
default_events:
  - check_run
  - check_suite
  - deployment_status
  - issue_comment
  - issues
  - merge_group
  - pull_request
  - pull_request_review
  - pull_request_review_comment
  - pull_request_review_thread
  - push
  - repository
  - status
