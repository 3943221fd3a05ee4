"""The first run: from no GitHub App to the first command."""
