import cardiorules
from cardiorules.reporting.pages.forest import build_topic_trees_page, build_topics_page
from tests.fitting import get_train_mask
from tests.models.test_forest import make_multifactor_cohort


def run_method(method):
    cohort = make_multifactor_cohort(0, 400)
    frame = cohort.predictors.with_columns(cohort.outcome).to_frame()
    result = cardiorules.mine(cardiorules.load(frame), method=method)
    return result, result.runs[0]


def test_topic_pages_list_all_topics_with_rule_table_numbering():
    result, run = run_method("forest")
    _, topic_tree, topics, vote = build_topics_page(result, run).blocks
    topic_count = len(run.model.topics)
    assert len(topic_tree.parents) - 1 == len(topics) == len(vote) == topic_count > 3
    assert topic_tree.get_label(topic_count).title.startswith(f"Topic {topic_count}: ")
    assert all(
        table.format_cell(0, index)
        for table in (topics, vote)
        for index in range(len(table.column_titles))
    )

    trees = build_topic_trees_page(result, run).blocks
    class_counts = run.model.rules.count_by_class(result.cohort.take(get_train_mask(result, run)))
    for rule, topic in enumerate(run.model.rules.topic_indices):
        leaf = trees[topic].find_leaf(rule)
        assert trees[topic].get_label(leaf).outcome.startswith(f"Rule {rule + 1}: ")
        assert trees[topic].class_counts[leaf].tolist() == class_counts[rule].tolist()


def test_topic_pages_are_none_for_other_methods():
    assert build_topics_page(*run_method("apriori")) is None
    assert build_topic_trees_page(*run_method("apriori")) is None
