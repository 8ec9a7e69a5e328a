from dataclasses import fields

import pytest

from cardiorules.data.source import ReadOptions
from cardiorules.errors import UserError
from cardiorules.models.registry import METHODS
from cardiorules.preprocessing.steps.serialization import parse_step, serialize_step
from cardiorules.records.base import migrate_payload
from cardiorules.records.log import LOG_MIGRATIONS, LOG_VERSION, ReadOptionsRecord
from cardiorules.records.model_file import MODEL_MIGRATIONS, MODEL_VERSION


def test_every_old_format_version_has_a_migration():
    assert sorted(MODEL_MIGRATIONS) == list(range(1, MODEL_VERSION))
    assert sorted(LOG_MIGRATIONS) == list(range(1, LOG_VERSION))


def test_migrate_payload_applies_later_migrations_in_order():
    migrations = {1: lambda old: {"b": old["a"]}, 2: lambda old: {"c": old["b"]}}
    for version, key in enumerate("abc", 1):
        assert migrate_payload({key: 7}, version, migrations) == {"c": 7}


def test_every_read_option_is_stored():
    assert {field.name for field in fields(ReadOptions)} == set(ReadOptionsRecord.__struct_fields__)


def test_restore_and_record_type_are_given_together():
    for method in METHODS.values():
        assert (method.restore is None) == (method.record_type is None), method.name


def test_step_omits_values_equal_to_their_defaults():
    assert serialize_step(parse_step('{"fill": "age", "by": "median"}')) == {"fill": "age"}


def test_invalid_factor_mapping_shows_the_syntax():
    with pytest.raises(UserError, match=r"“code” cannot be.*Map factors to columns"):
        parse_step({"code": {"AGE": {"colum": "age"}}})
