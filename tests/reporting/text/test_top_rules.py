import pandas as pd

from cardiorules.reporting.export.score_card import save_score_card
from cardiorules.resources import get_samples_directory
from tests.reporting.helpers import get_column_cells, make_result_view
from tests.synthetic import make_patients


def _make_graded_frame():
    """Few events at grade 0, half at grade 1 and most at grade 2."""
    groups = [(0, 10, 190), (1, 50, 50), (2, 90, 10)]
    rows = [(grade, mi) for grade, yes, no in groups for mi in ["yes"] * yes + ["no"] * no]
    return pd.DataFrame(rows, columns=["grade", "mi"])


def test_top_rules_report_test_counts():
    view = make_result_view(_make_graded_frame(), test="split")
    higher, lower = view.top_rules
    assert (higher.claim, lower.claim) == (
        "Higher risk when grade = 2.",
        "Lower risk when grade = 0.",
    )
    statistics = view.run.rules.test
    patients, events = (
        int(statistics.patient_counts[higher.rule_index]),
        int(statistics.event_counts[higher.rule_index]),
    )
    assert higher.evidence == (
        f"Of {patients} such unseen patients, {events} had mi = yes ({events / patients:.0%}), "
        f"against {(45 - events) / (120 - patients):.0%} of the others."
    )
    assert view.summary_sentences[-2:] == (higher.sentence, lower.sentence)
    verdicts = get_column_cells(view.rule_tables.test, "Verdict")
    assert verdicts[higher.rule_index] == "holds: higher risk"
    assert verdicts[lower.rule_index] == "holds: lower risk"


def test_top_rules_use_different_attributes():
    view = make_result_view(get_samples_directory() / "cleveland.arff", method="forest")
    first, second = (view.run.rules[item.rule_index].conditions for item in view.top_rules)
    assert {item.attribute for item in first} != {item.attribute for item in second}


def test_top_rules_are_empty_without_held_out_rows():
    assert not make_result_view(_make_graded_frame(), test="training").top_rules


def test_top_rules_report_all_patients_after_resampling():
    higher, _ = make_result_view(_make_graded_frame()).top_rules
    assert higher.evidence.startswith("Of 100 such patients, 90 had mi = yes (90%), against 20%")
    assert "Expected: " in higher.evidence


def test_risk_score_rule_tables_have_points_instead_of_class():
    view = make_result_view(_make_graded_frame(), method="score", test="split")
    for table in (view.rule_tables.train, view.rule_tables.test, view.rule_tables.definition_table):
        assert "Then" not in table.column_titles and table.column_titles.count("Points") == 1
        assert get_column_cells(table, "Points") == [
            f"+{points}" for points in view.run.model.points
        ]


def test_make_compact_table_merges_counts_and_interval():
    rules = make_result_view(_make_graded_frame(), test="training").rule_tables
    compact_table = rules.make_compact_table(rules.train)
    row = get_column_cells(compact_table, "If").index("grade = 2")
    assert get_column_cells(compact_table, "Events")[row] == "90 of 100"
    assert get_column_cells(compact_table, "Risk (95% CI)")[row] == "90% (83–94)"


def test_save_score_card_writes_one_page(tmp_path):
    view = make_result_view(make_patients(2000, missing_rate=0.05), method="score")
    assert save_score_card(view, tmp_path / "card.pdf").read_bytes().count(b"/Type /Page\n") == 1
