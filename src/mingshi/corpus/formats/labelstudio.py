"""Label Studio's JSON and JSON-MIN exports, and its tasks with pre-labels."""

from typing import Any

import msgspec

from mingshi.corpus.formats.native import take_document, to_entity
from mingshi.corpus.formats.offsets import UNIT_KEY, unit_matters
from mingshi.corpus.reading import Notes
from mingshi.document import Document, Entity
from mingshi.errors import DataError, quote


class _Result(msgspec.Struct):
    value: dict[str, Any] = {}
    score: float | None = None


class _Annotation(msgspec.Struct):
    result: list[_Result] = []
    was_cancelled: bool = False
    ground_truth: bool = False


class _Task(msgspec.Struct):
    data: dict[str, Any]
    id: Any = None
    annotations: list[_Annotation] = []
    completions: list[_Annotation] = []  # Their name before version 1.0.
    predictions: list[_Annotation | int] = []


def is_record(record: dict[str, Any]) -> bool:
    if isinstance(record.get("data"), dict) and "text" not in record:
        return True
    return "annotation_id" in record or any(map(_is_regions, record.values()))


def is_annotated(record: dict[str, Any]) -> bool:
    return bool(record.get("annotations") or record.get("completions") or "data" not in record)


def _is_regions(value: object) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and "labels" in first and "start" in first


def from_record(record: dict[str, Any], place: str, notes: Notes, use_predictions: bool) -> Document:
    """Pre-labels count only with `use_predictions`, so that they are never mixed with people's labels."""
    if not isinstance(record.get("data"), dict):
        keys = [key for key, value in record.items() if _is_regions(value)]
        regions = [{"value": value} for key in keys for value in record.pop(key)]
        answered = regions or record.get("annotation_id")
        record = {"data": record, "annotations": [{"result": regions}] if answered else []}
    try:
        parsed = msgspec.convert(record, _Task, strict=False)
    except msgspec.ValidationError as error:
        raise DataError(f"this is not a Label Studio task ({error}). Export the project as JSON.") from error
    document = take_document({"id": parsed.id, **_with_text(parsed.data)}, [])
    answers = [a for a in parsed.annotations + parsed.completions if not a.was_cancelled]
    answers.sort(key=lambda answer: not answer.ground_truth)
    if not answers and use_predictions:
        answers = [prediction for prediction in parsed.predictions if isinstance(prediction, _Annotation)]
    if not answers:
        notes.add("tasks that nobody has labelled, marked as unknown", place)
        document.unknown = [(0, len(document.text))]
        return document
    document.entities = _entities(answers[0], place, notes)
    if len({frozenset(_entities(answer, place, Notes())) for answer in answers}) > 1:
        notes.add("conflicts between annotators, settled for the ground truth or else the first", place)
    return document


def _with_text(data: dict[str, Any]) -> dict[str, Any]:
    """A project names its own text field."""
    ours = ("id", UNIT_KEY, "annotator", "created_at", "updated_at")
    strings = [key for key, value in data.items() if isinstance(value, str) and key not in ours]
    if "text" not in data and len(strings) == 1:
        data["text"] = data.pop(strings[0])
    return data


def _entities(answer: _Annotation, place: str, notes: Notes) -> list[Entity]:
    entities = []
    for result in answer.result:
        value = result.value
        labels = value.get("labels")
        if not labels or not isinstance(labels, list):
            notes.add(
                "results that are not labelled spans, left out", place, quote(", ".join(value) or "relation")
            )
            continue
        for label in labels:
            entity = to_entity({**value, "label": label, "score": result.score})
            if "\\n" in entity.text:  # The editor spells out a line end in the quoted string.
                entity = msgspec.structs.replace(entity, text="")
            entities.append(entity)
    return entities


def to_record(document: Document) -> dict[str, Any]:
    """A task for Label Studio's own NER template, whose controls are named "label" and "text"."""
    data: dict[str, Any] = {"text": document.text}
    data |= {key: value for key in ("id", "meta") if (value := getattr(document, key)) not in (None, {})}
    if unit_matters(document):
        data[UNIT_KEY] = "code-points"
    results = []
    for number, e in enumerate(document.entities):
        value = {"start": e.start, "end": e.end, "text": document.text[e.start : e.end], "labels": [e.label]}
        result = {
            "id": f"e{number}",
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": value,
        }
        results.append(result if e.score is None else {**result, "score": e.score})
    return {"data": data, "predictions": [{"model_version": "mingshi", "result": results}]}
