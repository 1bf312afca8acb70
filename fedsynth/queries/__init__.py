"""The closed set of sums that a site can be asked for."""
