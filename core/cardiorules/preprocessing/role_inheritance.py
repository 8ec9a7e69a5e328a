"""The roles of computed columns, which must not bring an outcome back in as a predictor."""

from __future__ import annotations

from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.roles import Role
from cardiorules.preprocessing.steps.derive import DeriveColumn

_INHERITED_ROLES = {
    Role.CLASS: Role.OUTCOME,
    Role.OUTCOME: Role.OUTCOME,
    Role.FOLLOW_UP: Role.FOLLOW_UP,
    Role.IDENTIFIER: Role.IDENTIFIER,
    Role.COMPARATOR: Role.COMPARATOR,
}


def inherit_roles(roles: dict[str, Role], data_config: DataConfig) -> dict[str, Role]:
    """Return `roles` after passing them along the formulas. `data_config.restore` overrides this.

    A column computed from an outcome, a follow-up time or an identifier takes that role, and the
    columns from which the class is computed become outcomes.
    """
    roles = dict(roles)
    inputs_by_name = {
        step.name: [name for name in step.inputs_by_output[step.name] if name in roles]
        for step in data_config.steps
        if isinstance(step, DeriveColumn) and step.name in roles
    }

    def set_role(name: str, role: Role) -> None:
        if roles[name] is Role.PREDICTOR and name not in data_config.restore:
            roles[name] = role

    class_sources = {data_config.class_}
    for name, input_names in reversed(inputs_by_name.items()):
        if name in class_sources:
            class_sources.update(input_names)
            for input_name in input_names:
                set_role(input_name, Role.OUTCOME)
    for name, input_names in inputs_by_name.items():
        for input_name in input_names:
            set_role(name, _INHERITED_ROLES.get(roles[input_name], Role.PREDICTOR))
    return roles
