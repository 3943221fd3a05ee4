"""Git and files for a job: the project's mirror, a mission's worktree, clean checkouts and caches."""
