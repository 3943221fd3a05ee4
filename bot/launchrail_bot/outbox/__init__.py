"""Carries effects to the forge, in order, and brings their outcomes back as events."""
