"""What requests and answers hold, and the OpenAPI description that is made from the same types."""

from typing import Annotated, Any

import msgspec

from mingshi.corpus.formats.jsontext import half_a_pair
from mingshi.errors import printable

MAX_TEXTS = 10_000


class Refusal(Exception):
    """A request that gets an error for its answer."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        self.status, self.message, self.headers = status, message, headers


class Text(msgspec.Struct, forbid_unknown_fields=True, kw_only=True, omit_defaults=True, gc=False):
    """A text, with an id that comes back in its answer."""

    id: str | int | float | None = None
    text: Annotated[str, msgspec.Meta(examples=["柳知远加入了青禾科技"])]


class One(Text, kw_only=True):
    """One text. With `scores`, each entity gets its probability."""

    scores: bool = False

    def records(self) -> list[Text]:
        return [Text(text=self.text, id=self.id)]

    def answer(self, documents: list[bytes]) -> bytes:
        return documents[0]


class Many(msgspec.Struct, forbid_unknown_fields=True):
    """Many texts. With `scores`, each entity gets its probability."""

    texts: Annotated[list[str | Text], msgspec.Meta(max_length=MAX_TEXTS)]
    scores: bool = False

    def records(self) -> list[Text]:
        return [Text(text=text) if isinstance(text, str) else text for text in self.texts]

    def answer(self, documents: list[bytes]) -> bytes:
        return b'{"documents":[%b]}' % b",".join(documents)


class Span(msgspec.Struct):
    """An entity. Offsets count code points, not UTF-16 units, and `end` is exclusive."""

    start: int
    end: int
    label: str
    text: str
    score: float | msgspec.UnsetType = msgspec.UNSET


class Tagged(msgspec.Struct):
    """A text with its entities, by position."""

    text: str
    entities: list[Span]
    id: str | int | float | msgspec.UnsetType = msgspec.UNSET


class AllTagged(msgspec.Struct):
    """One document for each text, in order."""

    documents: list[Tagged]


class Health(msgspec.Struct):
    """The server is ready. `needs_key` says whether tagging takes an API key."""

    status: str
    needs_key: bool


class Error(msgspec.Struct):
    """What was wrong, and how to mend it."""

    detail: str


Question = One | Many

_HINTS = {
    One: 'Send {"text": "…"} in UTF-8, or {"texts": ["…"]} to /batch.',
    Many: f'Send {{"texts": ["…"]}} in UTF-8, with at most {MAX_TEXTS:,} texts.',
}
_DECODERS = {kind: msgspec.json.Decoder(kind) for kind in _HINTS}
_ERRORS = {
    400: "The body is not JSON in UTF-8.",
    401: "The API key is missing or wrong.",
    408: "The body came too slowly.",
    413: "The body is too large.",
    422: "The JSON has the wrong fields.",
    503: "The server is overloaded. Try again after Retry-After seconds.",
}


def parse(body: bytes, kind: type[Question]) -> Question:
    try:
        return _DECODERS[kind].decode(body.removeprefix(b"\xef\xbb\xbf"))  # type: ignore[no-any-return]
    except msgspec.ValidationError as error:
        raise Refusal(422, f"{printable(str(error)[:200])}. {_HINTS[kind]}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        cause = str(error)[:200]
        if half := half_a_pair(body):
            cause = f"half of a surrogate pair stands alone (byte {half.start(1)})"
        raise Refusal(400, f"The body cannot be read: {cause}. {_HINTS[kind]}") from None


def described(answer: type, question: type | None = None) -> dict[str, Any]:
    """The arguments that describe a route in OpenAPI."""
    responses: dict[int, Any] = {200: {"description": answer.__doc__, **_content(answer)}}
    if question is None:
        return {"responses": responses}
    responses |= {status: {"description": cause, **_content(Error)} for status, cause in _ERRORS.items()}
    return {
        "responses": responses,
        "openapi_extra": {"requestBody": {"required": True, **_content(question)}},
    }


def schemas() -> dict[str, Any]:
    kinds = [One, Many, Tagged, AllTagged, Health, Error]
    return msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")[1]


def _content(kind: type) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{kind.__name__}"}}}}
