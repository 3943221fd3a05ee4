"""The steps of a mission, as a worker runs them: code, verify, review and plan."""
