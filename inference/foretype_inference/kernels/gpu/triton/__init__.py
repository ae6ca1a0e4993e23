"""Fused kernels for NVIDIA cards. Only this package imports Triton."""
