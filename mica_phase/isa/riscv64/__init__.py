"""The 64-bit RISC-V instruction set."""
