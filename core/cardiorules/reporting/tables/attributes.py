"""The table of attributes and roles. It shows data values, so logs and reports omit it."""

from __future__ import annotations

from cardiorules.data.column import Column
from cardiorules.data.schema import ColumnType
from cardiorules.preprocessing.prepare import PreparedData
from cardiorules.preprocessing.roles import Role
from cardiorules.reporting.tables.base import (
    COUNT_FORMAT,
    Table,
    make_number_column,
    make_text_column,
)
from cardiorules.reporting.text import formatting

_MAX_LISTED_LABELS = 12
_MAX_LISTED_NUMBERS = 5


def build_attribute_table(prepared: PreparedData) -> Table:
    columns, roles = prepared.table.columns, list(prepared.roles.values())
    labels = [column.attribute.label for column in columns]
    table_columns = (
        make_number_column("No.", range(1, len(columns) + 1), COUNT_FORMAT),
        make_text_column("Name", prepared.table.column_names),
        *([make_text_column("Label", labels)] if any(labels) else []),
        make_text_column("Role", [str(role) for role in roles]),
        make_text_column("Type", [str(column.type) for column in columns]),
        make_number_column("Missing", [column.missing_count for column in columns], COUNT_FORMAT),
        make_text_column(
            "Values or range", lambda row: _summarize_values(columns[row], roles[row])
        ),
    )
    return Table("Attributes", table_columns, len(columns))


def _summarize_values(column: Column, role: Role) -> str:
    if column.type is ColumnType.TEXT or role is Role.IDENTIFIER:
        return f"{len(column.levels):,} different values"
    if column.type is ColumnType.NOMINAL:
        values = column.attribute.values
        return ", ".join(
            [
                *map(column.attribute.describe_value, values[:_MAX_LISTED_LABELS]),
                *[f"and {len(values) - _MAX_LISTED_LABELS:,} more"]
                * (len(values) > _MAX_LISTED_LABELS),
            ]
        )
    present = column.level_counts > 0
    if present.sum() <= _MAX_LISTED_NUMBERS:
        return ", ".join(_format_rounded(value, column.type) for value in column.levels[present])
    end_indices = (present.argmax(), -1 - present[::-1].argmax())
    return " to ".join(_format_rounded(column.levels[index], column.type) for index in end_indices)


def _format_rounded(value: float, column_type: ColumnType) -> str:
    return formatting.format_exact_value(
        round(value) if abs(value) > 1e5 else float(f"{value:.6g}"), column_type
    )
