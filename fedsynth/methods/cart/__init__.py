"""Sequential decision trees, grown from masked histograms."""
