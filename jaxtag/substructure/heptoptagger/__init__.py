"""HEPTopTagger2 with OptimalR (arXiv:1503.05921): triplets of hard substructures, each filtered
into a candidate, and the search over radii for the best."""

from jaxtag.substructure.heptoptagger.optimal_r import TopCandidate, heptoptagger

__all__ = ["TopCandidate", "heptoptagger"]
