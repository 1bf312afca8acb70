"""The study file and the schema."""
