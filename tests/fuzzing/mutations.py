"""Seeded mutations of text and of JSON values."""

import copy
import re

NUMBERS = [0, 1, -1, 2, 3, 0.5, 127, 40_000, 2**31, 2**63, 10**400, -1e308, 1e308, 1e-320, 1e15]
STRINGS = ["", " ", "*", "age", "yes", "1", "nan", "\0", "\ud800", "{0}", "%s", "a/../b", "x" * 300]
OTHER_VALUES = [None, True, False, [], {}, [[]], [None], {"": {}}, float("nan"), float("inf")]
_TOKEN = re.compile(rb"[\w.]+|.", re.DOTALL)


def mutate_bytes(content, fragments, rng):
    """Return `content` after one to four edits of its tokens or lines, which use `fragments`."""
    for _ in range(rng.choice([1, 1, 2, 4])):
        is_by_line = rng.random() < 0.25
        parts = (content.splitlines(True) if is_by_line else _TOKEN.findall(content)) or [b""]
        index = rng.randrange(len(parts))
        part, fragment = parts[index], rng.choice(fragments).encode(errors="surrogatepass")
        replacements = [b"", fragment, fragment, part + fragment, part * 2, rng.choice(parts)]
        rare_replacements = [rng.randbytes(1), fragment * 3000, part * 300]
        parts[index] = rng.choice(rare_replacements if rng.random() < 0.1 else replacements)
        content = b"".join(parts[: index + 1] if rng.random() < 0.04 else parts)
    return content


def mutate_payload(payload, rng):
    """Return a copy of `payload` with one or two values changed, and a description of that."""
    payload, descriptions = copy.deepcopy(payload), []
    for _ in range(rng.choice([1, 1, 1, 2])):
        # Every field is equally likely, however long the list that holds it.
        locations = {}
        for path, parent, key in _iter_locations(payload, "$"):
            locations.setdefault(path, []).append((parent, key))
        path = rng.choice(list(locations))
        parent, key = rng.choice(locations[path])
        if rng.random() < 0.08:
            del parent[key]
            descriptions.append(f"{path} at {key} deleted")
        else:
            siblings = [other[other_key] for other, other_key in locations[path]]
            parent[key] = copy.deepcopy(_mutate_value(parent[key], siblings, rng))
            descriptions.append(f"{path} at {key} = {parent[key]!a:.80}")
    return payload, "; ".join(descriptions)


def _iter_locations(node, path):
    is_list = isinstance(node, list)
    for key, value in enumerate(node) if is_list else node.items():
        child_path = f"{path}[]" if is_list else f"{path}.{key}"
        yield child_path, node, key
        if isinstance(value, list | dict):
            yield from _iter_locations(value, child_path)


def _mutate_value(value, siblings, rng):
    """Return another value, usually of the same type, so that it passes the type checks."""
    if value is None or rng.random() < 0.15:
        return rng.choice([*OTHER_VALUES, *NUMBERS[:6], *STRINGS[:6]])
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return rng.choice([*NUMBERS, value + 1, value - 1, -value, rng.choice(siblings)])
    if isinstance(value, str):
        return rng.choice(siblings if rng.random() < 0.4 else STRINGS)
    if isinstance(value, list):
        zeros = [0] * len(value)
        return rng.choice([[], value[:1], value[1:], value[::-1], value + value[-1:], zeros])
    return rng.choice([{}, *siblings])
