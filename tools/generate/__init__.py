"""Writes all that follows from the operators' op.toml files. See docs/adding_an_operator.md."""
