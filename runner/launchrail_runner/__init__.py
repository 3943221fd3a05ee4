"""The runner: executes jobs on the operator's own machine."""
