"""Reads tables as people and spreadsheets really save them. Every command that takes a table uses this."""

from .reader import Table, has_header, key_of, read_table
from .text import read_text

__all__ = ["Table", "has_header", "key_of", "read_table", "read_text"]
