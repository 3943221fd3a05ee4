"""Stand-ins for GitHub and for models, used by `launchrail demo` and the tests."""
