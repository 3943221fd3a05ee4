"""The bot: hears the forge, decides, and hands jobs to runners."""
