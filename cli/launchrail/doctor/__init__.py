"""`launchrail doctor` and `launchrail config check`. They change nothing, so a service may be running."""
