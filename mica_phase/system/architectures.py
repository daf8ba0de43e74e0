"""The names of instruction sets, as streams, profiles and models record them."""

X86_64 = "x86_64"
AARCH64 = "aarch64"
RISCV64 = "riscv64"

# A file that names no instruction set is from a release that knew only this one.
DEFAULT_ISA = X86_64

# The instruction sets of the programs that can be run, by the number of the machine in an ELF header.
ISA_OF_ELF_MACHINE = {62: X86_64, 183: AARCH64, 243: RISCV64}

# As Debian names the architectures of its packages.
DEBIAN_ARCHITECTURES = {X86_64: "amd64", AARCH64: "arm64", RISCV64: "riscv64"}
