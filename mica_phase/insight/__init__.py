"""What a program does: its phases, and what it resembles."""

# What `phases` can compare intervals by. It is here so that the command line can list it without loading NumPy.
BASES = ("both", "characteristics", "blocks")

# Where no machine is named. It is the same on every host, so that runs in CI can be compared.
DEFAULT_MACHINE = "amd-epyc-f25-m1"
