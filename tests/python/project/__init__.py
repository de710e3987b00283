"""The package, the examples and the docs, as a user meets them."""
