"""A repository on this machine as a source of commits."""
