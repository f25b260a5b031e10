"""Drafting a schema file for a database that was not made for us."""

from sqlmln.sources.draft.assemble import draft_schema
from sqlmln.sources.draft.result import Draft, DraftPredicate, DraftTable, LeftOut

__all__ = ["Draft", "DraftPredicate", "DraftTable", "LeftOut", "draft_schema"]
