"""Read, harmonise, encode, decode and write tables."""
