"""Puts a model on a GPU, once the GPU has proved that it computes rightly."""
