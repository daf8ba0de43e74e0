"""The type of a path that a user gives. It is not in `types`, as that loads NumPy."""

import os

StrPath = str | os.PathLike[str]
