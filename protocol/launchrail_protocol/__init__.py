"""What bot, runner and clients share: typed messages, and how configuration is read."""
