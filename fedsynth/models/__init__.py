"""Generators and their fitting, with no notion of sites."""
