"""The MCP server: the same reads and actions as the CLI, as tools over stdio."""
