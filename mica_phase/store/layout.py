"""The columns of a profile's tables, for its writers and its readers. docs/file-format.md says what each holds."""

INDEX_COLUMNS = ("process", "thread", "interval", "start", "instructions")  # of `intervals`; every export has them
BLOCK_FIELDS = ("file", "offset", "address", "bytes", "instructions")  # of `blocks`
VECTOR_FIELDS = ("stream", "row", "start", "instructions", "begin", "end")  # of `block_vectors`
ENTRY_FIELDS = ("block", "executions", "first")  # of `block_counts`
