"""The AArch64 instruction set."""
