"""Simulated data to try fedsynth on."""
