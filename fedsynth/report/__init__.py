"""What a release, a site and a sweep say about themselves."""
