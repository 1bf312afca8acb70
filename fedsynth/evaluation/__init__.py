"""Utility and risk measures: plain functions of two tables."""
