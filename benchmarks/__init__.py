"""Each module is one command that measures both sides alternately. See docs/performance.md."""
