from dataclasses import replace

from toushi import Prediction


def test_typed_fields_are_also_details():
    own = {"mood": "calm"}
    prediction = Prediction("yes", "yes", own, confidence=0.0, top=[])
    assert prediction.details == {"mood": "calm", "confidence": 0.0, "top": []}
    assert own == {"mood": "calm"}
    assert replace(prediction, confidence=0.5).details["confidence"] == 0.5


def test_details_given_by_position_fill_the_typed_fields():
    prediction = Prediction(None, "", {"error": "unreadable", "match": None}, ["cut"], True)
    assert (prediction.error, prediction.match, prediction.confidence) == ("unreadable", None, None)
    assert (prediction.notices, prediction.refused) == (["cut"], True)
    assert prediction.details == {"error": "unreadable", "match": None}
