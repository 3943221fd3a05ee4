"""Decides how much work this machine takes on, and keeps time in a way that survives its sleep."""
