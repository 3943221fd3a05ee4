"""The database: SQLite on one machine, PostgreSQL beyond it."""
