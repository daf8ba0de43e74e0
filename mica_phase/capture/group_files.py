"""Reads MICA's files of instruction groups."""

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.frames import TableSource, table_path
from mica_phase.base.tables import Table, read_table
from mica_phase.base.text import read_text
from mica_phase.isa.x86_64.default_groups import DEFAULT_GROUPS
from mica_phase.schema.settings import MOST_GROUPS

# In bytes. A larger file is refused unread.
_LARGEST_FILE = 1 << 20

# The file has no header. Its second column numbers the members of a group, and is ignored.
_TITLES = ["group", "number", "kind", "name"]

_KINDS = ("CATEGORY", "OPCODE", "SPECIAL")
_SPECIAL_NAMES = ("mem_read", "mem_write", "reg_transfer")


def read_groups(source: TableSource) -> tuple[str, ...]:
    """Returns the groups in a file with rows of `GROUP, NUMBER, KIND, NAME`, or MICA's default ones for "mica".

    A group is the list of its members, each written as KIND:NAME, with spaces between them.
    """
    if isinstance(source, str) and source == "mica":
        return DEFAULT_GROUPS
    path = table_path(source)
    table = read_table(
        path,
        is_header=_is_member_row,
        wanted="rows such as `0, 0, CATEGORY, SHIFT`",
        text=read_text(path, _LARGEST_FILE),
        titles=_TITLES,
    )
    members_by_group: dict[int, list[str]] = {}
    for row in range(len(table)):
        group = _group_number(table, row)
        members_by_group.setdefault(group, []).append(_member(table, row))
    groups = []
    for group in range(max(members_by_group) + 1):
        if group not in members_by_group:
            raise MicaPhaseError(f"{path} has no group {group}; number the groups from 0 up")
        groups.append(" ".join(members_by_group[group]))
    return tuple(groups)


def _is_member_row(cells: list[str]) -> bool:
    return len(cells) == len(_TITLES) and cells[0].isdecimal()


def _group_number(table: Table, row: int) -> int:
    cell = table.rows[row][0]
    is_short = len(cell) <= len(str(MOST_GROUPS))  # `int` refuses thousands of digits
    if not (cell.isdecimal() and is_short and int(cell) < MOST_GROUPS):
        raise table.error(row, f"the group must be a number from 0 to {MOST_GROUPS - 1}")
    return int(cell)


def _member(table: Table, row: int) -> str:
    _, _, kind, name = table.rows[row]
    kind = kind.upper()
    name = name.lower() if kind == "SPECIAL" else name.upper()
    is_one_word = name != "" and f"_{name}".isidentifier()  # it may begin with a digit, as 3DNOW does
    if kind not in _KINDS or not is_one_word:
        raise table.error(row, "it needs CATEGORY, OPCODE or SPECIAL, and then one name")
    if kind == "SPECIAL" and name not in _SPECIAL_NAMES:
        raise table.error(row, f"{name!r} is not one of {', '.join(_SPECIAL_NAMES)}")
    return f"{kind}:{name}"
