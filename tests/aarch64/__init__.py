"""Weft on AArch64, under qemu-user."""
