"""A Bayesian network whose structure and tables come from noisy sums."""
