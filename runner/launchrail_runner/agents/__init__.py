"""Drivers: one small adapter for each kind of agent CLI."""
