"""Which tests a source file holds, read without running it."""
