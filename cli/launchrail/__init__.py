"""The command line and the MCP server: thin clients of the bot's API."""
