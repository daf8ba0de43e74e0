"""Other tools' files: profiles in and out, and IPC from profilers and simulators."""

# The command line lists these without loading the rest.
IPC_FORMATS = ("perf-stat", "perf-script", "gem5", "champsim", "table")
PPM_ORDER_CHOICES = ("auto", "ascending", "descending")
