"""One detector for each ecosystem: a function from a `Project` to what it `Detected`, or None."""
