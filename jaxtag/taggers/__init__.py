"""`Tagger`, its file, and what it remembers of its training jets."""

from jaxtag.taggers.domain import Domain, DomainCheck
from jaxtag.taggers.tagger import ConstantScoresError, Tagger

__all__ = ["ConstantScoresError", "Domain", "DomainCheck", "Tagger"]
