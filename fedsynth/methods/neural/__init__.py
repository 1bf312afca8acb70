"""The published neural methods, each a choice of learner, placement and schedule."""
