from examples import collective_classification, entity_resolution, link_prediction


def test_link_prediction_beats_popularity():
    pooled = link_prediction.main().pooled
    assert pooled.average_precision > 2 * pooled.baseline["average_precision"]


def test_collective_classification_labels_most_pages():
    assert collective_classification.main() > 0.85


def test_entity_resolution_finds_the_matches():
    assert entity_resolution.main().average_precision > 0.8
