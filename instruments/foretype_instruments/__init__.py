"""Benchmarks and evaluation. They drive the product, and no part of the product imports them."""
