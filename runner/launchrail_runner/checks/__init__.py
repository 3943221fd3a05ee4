"""A repository's own commands: finding them, running them, and reading what they and a change say."""
