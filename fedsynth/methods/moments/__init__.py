"""The default method: noisy sums of products of features, and a mixture fitted to them."""
