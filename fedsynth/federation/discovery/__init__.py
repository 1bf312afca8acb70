"""Private discovery of whatever the study does not declare."""
