"""Parsers for what people type: commands, agent.yml and profiles."""
