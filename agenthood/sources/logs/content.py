"""A logged tool result, as the model saw it."""

from agenthood.measure.snapshots import Blob, Snapshot, snapshot


def as_seen(content: object) -> Snapshot:
    """Text is counted without its wrapping, and an image or a document gets an estimate."""
    if isinstance(content, list):
        return tuple(map(as_seen, content))
    match content:
        case None:
            return ""
        case {"text": str(text)}:
            return text
        case (
            {"source": {"data": str(data)}} | {"image_url": str(data)} | {"data": str(data), "type": "image"}
        ):
            return Blob(len(data) * 3 // 4, image="image" in str(content.get("type")))  # type: ignore[attr-defined]
        case {"content": str() | list() as inner}:
            return as_seen(inner)
    return snapshot(content)
