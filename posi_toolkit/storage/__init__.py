"""The file that a result is saved in. docs/saving.md describes it."""

from .archive import read_record, write_record
from .codec import live
