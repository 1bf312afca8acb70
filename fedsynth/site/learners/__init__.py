"""The closed list of ways in which a site can be asked to train."""
