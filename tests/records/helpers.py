import json

from cardiorules.records.base import decode_record, encode_record


def copy_through_json(record):
    text = json.dumps(encode_record(record), allow_nan=False)
    return decode_record(json.loads(text), type(record))
