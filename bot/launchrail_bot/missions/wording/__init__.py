"""Everything Launchrail says. Text from people and agents passes through `markdown` on its way in."""
