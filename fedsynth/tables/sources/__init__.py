"""One reader for each kind of file, and one for databases."""
