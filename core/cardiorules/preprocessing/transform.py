"""The transformation from raw patient values to model inputs. It stores no patient rows."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, replace

from msgspec import structs

from cardiorules.data.cohort import Cohort
from cardiorules.data.conventions import ColumnConventions
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Attribute, ColumnType, Schema
from cardiorules.preprocessing.matching import ManualPairs, align_column, align_dataset
from cardiorules.preprocessing.steps.base import PipelineState, Step
from cardiorules.preprocessing.steps.serialization import parse_step, serialize_step
from cardiorules.records.model_file import AttributeRecord, ConventionsRecord, TransformRecord


@dataclass(frozen=True)
class Transform:
    input_schema: Schema
    """The raw columns required for prediction, as they appear in the file."""
    fixed_steps: tuple[Step, ...]
    learned_steps: tuple[Step, ...]
    """The learned steps, with their parameters fitted on the training rows."""
    output_schema: Schema
    """The attributes passed to the model."""

    def apply_learned_steps(self, cohort: Cohort) -> Cohort:
        """Apply the learned steps to `cohort`, to which the fixed steps are already applied."""
        return replace(cohort, predictors=run_steps(self.learned_steps, cohort.predictors))

    def apply(self, raw: Dataset, pairs: ManualPairs = ()) -> Dataset:
        """Transform `raw` to `output_schema`, keeping every row. Notices report mismatches."""
        table = run_steps(
            (*self.fixed_steps, *self.learned_steps), align_dataset(self.input_schema, raw, pairs)
        )
        columns = tuple(align_column(table[a.name], a) for a in self.output_schema)
        return replace(table, columns=columns)

    def select_outputs(self, attributes: Collection[str]) -> Transform:
        """Return the transform restricted to the steps and inputs that `attributes` require."""
        learned_steps, _ = find_required_steps(self.learned_steps, attributes)
        fixed_steps, input_names = find_required_steps(self.fixed_steps, attributes)
        return Transform(
            tuple(attribute for attribute in self.input_schema if attribute.name in input_names),
            fixed_steps,
            learned_steps,
            tuple(attribute for attribute in self.output_schema if attribute.name in attributes),
        )

    def to_record(self) -> TransformRecord:
        return TransformRecord(
            input_schema=list(map(_to_input_record, self.input_schema)),
            fixed_steps=list(map(serialize_step, self.fixed_steps)),
            learned_steps=list(map(serialize_step, self.learned_steps)),
            output_schema=list(map(to_attribute_record, self.output_schema)),
        )

    @classmethod
    def from_record(cls, record: TransformRecord) -> Transform:
        return cls(
            tuple(map(restore_attribute, record.input_schema)),
            tuple(map(parse_step, record.fixed_steps)),
            tuple(map(parse_step, record.learned_steps)),
            tuple(map(restore_attribute, record.output_schema)),
        )


def run_steps(steps: Sequence[Step], table: Dataset) -> Dataset:
    """Apply fixed or fitted `steps` to `table` in non-strict mode."""
    if not steps:
        return table
    state = PipelineState.from_dataset(table, strict=False)
    for step in steps:
        state = step.apply(state)
    return replace(state.table, notices=(*table.notices, *state.notices))


def find_required_steps(
    steps: Sequence[Step], columns: Iterable[str], *, include_row_filters: bool = False
) -> tuple[tuple[Step, ...], set[str]]:
    """Return the steps required to produce `columns`, and the names of their input columns."""
    required_columns, required_steps = set(columns), []
    for step in reversed(steps):
        sources = step.inputs_by_output
        if output_names := required_columns.intersection(sources):
            required_columns -= output_names
            required_columns.update(source for name in output_names for source in sources[name])
            required_steps.append(step.select_outputs(output_names))
        if include_row_filters and not sources:
            required_steps.append(step)
        required_columns.update(step.filter_columns if include_row_filters else ())
    return tuple(reversed(required_steps)), required_columns


def to_attribute_record(attribute: Attribute) -> AttributeRecord:
    return AttributeRecord(
        attribute.name,
        attribute.type.value,
        tuple(attribute.values),
        tuple(attribute.value_descriptions),
        label=attribute.label,
        unit=attribute.unit,
        value_labels=attribute.value_labels,
    )


def _to_input_record(attribute: Attribute) -> AttributeRecord:
    conventions = attribute.conventions and ConventionsRecord(**asdict(attribute.conventions))
    return structs.replace(to_attribute_record(attribute), conventions=conventions)


def restore_attribute(record: AttributeRecord) -> Attribute:
    conventions = (
        ColumnConventions(**structs.asdict(record.conventions)) if record.conventions else None
    )
    return Attribute(
        record.name,
        ColumnType(record.type),
        record.values,
        record.meanings and (*record.meanings, *[""] * len(record.values))[: len(record.values)],
        label=record.label,
        unit=record.unit,
        value_labels=record.value_labels,
        conventions=conventions,
    )
