"""Tests on real kernels, in QEMU. Nothing that they record, load or set reaches the host."""
