"""Carrying messages between machines, over NVFlare."""
