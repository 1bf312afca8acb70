"""A genetic algorithm whose individuals are whole tables."""
