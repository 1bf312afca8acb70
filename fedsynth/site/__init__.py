"""The only code that holds real rows."""
