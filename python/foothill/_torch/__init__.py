"""Foothill's operators under torch's tracers. Importing this defines torch.ops.foothill."""

from foothill._torch.tracing import trace

__all__ = ["trace"]
