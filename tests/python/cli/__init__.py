"""The `foothill` command."""
