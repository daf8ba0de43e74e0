"""What a program does: its phases, and what it resembles."""

# The command line lists these without loading the rest.
BASES = ("both", "characteristics", "blocks")
