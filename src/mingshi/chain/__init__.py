"""Tag-sequence maths on arrays. It sees only scores, and knows nothing of text or models."""

from mingshi.chain.inference import NoPathError, Posterior, Sentences, Trellis
from mingshi.chain.tagset import Spans, Tagset
from mingshi.chain.transitions import Transitions, bordered

__all__ = ["NoPathError", "Posterior", "Sentences", "Spans", "Tagset", "Transitions", "Trellis", "bordered"]
