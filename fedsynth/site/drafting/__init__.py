"""A study drafted from the rows, for a person to review. It takes only what many people share."""
