"""Foothill's functions under torch's compilers and tracers."""
