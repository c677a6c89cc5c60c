"""From text to entities, for every kind of model."""

from mingshi.tagging.tagger import Tagger, load

__all__ = ["Tagger", "load"]
