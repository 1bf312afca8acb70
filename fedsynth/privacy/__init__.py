"""Noise, accounting, the ledger and masking."""
