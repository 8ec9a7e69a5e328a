import pytest

from cardiorules.reporting.export.instructions import remove_instructions
from cardiorules.reporting.export.right_to_left import convert_to_visual_order, isolate_runs
from cardiorules.reporting.export.shell_quoting import Shell, join_arguments

HEBREW_AGE = "\u05d2\u05d9\u05dc"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Nobody is followed. Choose an earlier horizon.", "Nobody is followed."),
        ("Remove “a. b” at 0.5. It leaks.", "It leaks."),
        ("AUC 0.7; to find more events, lower it to 12.5%. Next.", "AUC 0.7. Next."),
        ("Rule 2. Lower risk when age ≤ 50.", "Rule 2. Lower risk when age ≤ 50."),
        ("Open heart surgery = yes is predicted.", "Open heart surgery = yes is predicted."),
    ],
)
def test_remove_instructions_keeps_statements(text, expected):
    assert remove_instructions(text) == expected


def test_hebrew_name_is_reversed_between_its_bounds():
    text = f"45 < {HEBREW_AGE} ≤ 60"
    assert convert_to_visual_order(text) == f"45 < {HEBREW_AGE[::-1]} ≤ 60"
    assert isolate_runs(text) == f"45 < {HEBREW_AGE}\u200e ≤ 60"


def test_arabic_letters_take_their_joined_forms():
    # Seen (initial), lam-alef (final ligature) and meem (isolated), drawn from the right.
    assert convert_to_visual_order("\u0633\u0644\u0627\u0645") == "\ufee1\ufefc\ufeb3"


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        (">50", '">50"'),
        ("a&b|c^d", '"a&b|c^d"'),
        ("", '""'),
        ('{"keep": ">50"}', '"{""keep"": "">50""}"'),
        ('a\\"b\\', '"a\\\\""b\\\\"'),
    ],
)
def test_windows_shells_get_special_characters_inside_quotes(argument, expected):
    arguments = ["cardiorules", "--event", argument]
    assert join_arguments(arguments, Shell.CMD) == f"cardiorules --event {expected}"
    assert join_arguments(arguments, Shell.POWERSHELL) == f"cardiorules --% --event {expected}"


def test_plain_command_is_the_same_in_every_shell():
    commands = {join_arguments(["cardiorules", "mine", "a.csv"], shell) for shell in Shell}
    assert commands == {"cardiorules mine a.csv"}
