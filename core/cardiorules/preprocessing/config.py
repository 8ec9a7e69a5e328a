"""Data configuration: the outcome, the predictors and the preprocessing steps."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

from cardiorules.preprocessing.steps.base import Step

_UNSET_TIME_OPTIONS: dict[str, Any] = dict.fromkeys(("time", "time_unit", "horizon", "competing"))


@dataclass(frozen=True, kw_only=True)
class DataConfig:
    class_: str | None = None
    """The class column. None selects the last column."""
    event: str | None = None
    """The event label. None infers it: an event keyword, the larger number or the rarer label."""
    time: str | None = None
    """The follow-up time column, or "START,END" dates. None detects it; "" gives a class study."""
    time_unit: str | None = None
    """A key of `UNITS_PER_YEAR`. None infers it, or leaves it unknown."""
    horizon: float | None = None
    """The time by which risks are estimated, in the unit of `time`. None selects a round one."""
    competing: str | None = None
    """A label of the class, or another outcome's column. None detects it; "" is none."""
    id: str | None = None
    """The patient identifier column. None detects it; "" treats every row as a separate patient."""
    remove: tuple[str, ...] = ()
    restore: tuple[str, ...] = ()
    """Columns to use as predictors although they are excluded by default."""
    outcomes: tuple[str, ...] = ()
    """Outcome columns in addition to the detected ones. They are never predictors."""
    by: tuple[str, ...] = ()
    """The columns in whose groups the model is scored. Empty selects sex and age."""
    comparator: tuple[str, ...] = ()
    """The scores to compare the model with, as `normalize_comparator` returns them."""
    copies_together: bool | None = None
    """Whether duplicate rows stay on one side of every split.

    None enables this if the duplicate count exceeds chance.
    """
    steps: tuple[Step, ...] = ()
    legacy_roles: bool | None = None
    """Whether the class, event and roles come from 0.1.0's rules, with doubts but no questions.

    The runner sets this for a published method on an ARFF file, and replay for a format 1 log.
    """

    def with_class(self, name: str) -> Self:
        return replace(
            self._clear_role_overrides((name,)),
            class_=name,
            event=None,
            **({} if self.class_ in (None, name) else _UNSET_TIME_OPTIONS),
            id=None if self.id == name else self.id,
            outcomes=self.outcomes,
        )

    def with_event(self, label: str | None) -> Self:
        competing = None if self.competing == label else self.competing
        return replace(self, event=label, competing=competing)

    def with_time(self, name: str | None) -> Self:
        """Return a copy with another time, and without the options that described the old one."""
        return replace(replace(self, **_UNSET_TIME_OPTIONS), time=name)

    def with_time_unit(self, unit: str) -> Self:
        return replace(self, time_unit=unit)

    def with_id(self, name: str) -> Self:
        return replace(self._clear_role_overrides((name,)), id=name)

    def with_copies_together(self, enabled: bool) -> Self:
        return replace(self, copies_together=enabled)

    def with_steps(self, *steps: Step) -> Self:
        return replace(self, steps=(*self.steps, *steps))

    def with_step_removed(self, index: int) -> Self:
        """Return a copy without step `index` and without the settings of the columns it created."""
        inputs_by_output = self.steps[index].inputs_by_output
        created_columns = tuple(
            name for name, input_names in inputs_by_output.items() if name not in input_names
        )
        return replace(
            self._clear_role_overrides(created_columns),
            class_=None if self.class_ in created_columns else self.class_,
            event=None if self.class_ is None or self.class_ in inputs_by_output else self.event,
            steps=self.steps[:index] + self.steps[index + 1 :],
        )

    def with_outcomes(self, *names: str) -> Self:
        cleared = self._clear_role_overrides(names)
        return replace(cleared, outcomes=(*cleared.outcomes, *names))

    def with_removed(self, *names: str) -> Self:
        cleared = self._clear_role_overrides(names)
        return replace(cleared, remove=(*cleared.remove, *names))

    def with_restored(self, *names: str) -> Self:
        cleared = self._clear_role_overrides(names)
        cleared = cleared.with_time(None) if self.time in names else cleared
        return replace(cleared, restore=(*cleared.restore, *names))

    def _clear_role_overrides(self, names: tuple[str, ...]) -> Self:
        return replace(
            self,
            remove=tuple(name for name in self.remove if name not in names),
            restore=tuple(name for name in self.restore if name not in names),
            outcomes=tuple(name for name in self.outcomes if name not in names),
        )
