"""Clusters overlapping phrases, such as "let me" and "me check", so that only one of them is listed."""

from collections.abc import Sequence

from msgspec import Struct

from grpotop.samples.phrases.candidates import Candidate
from grpotop.samples.phrases.corpus import LONGEST_PHRASE

# The values of the thresholds below are our own choice.

# The most rising phrases, and the most falling phrases, that are listed.
_MOST_RISING = 8
_MOST_FALLING = 5
# When prose gives way to something else, all the commonest words fall, so few single words are listed.
_MOST_FALLING_LONE_WORDS = 2
# An adjoining phrase joins a cluster only if this share of its texts also contain the cluster's lead.
_MIN_SHARED_TEXT_SHARE = 0.7
# Unrelated phrases often share one word, so it takes this many to show that they overlap.
_MIN_OVERLAP_WORDS = 2


class _Cluster(Struct):
    """Phrases that are fragments of the same longer expression."""

    members: list[Candidate]

    @property
    def lead(self) -> Candidate:
        """The highest ranked member, which represents the cluster in the list."""
        return self.members[0]


def without_overlaps(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Cluster the candidates, which come best first, and return the lead of each of the top clusters."""
    clusters: list[_Cluster] = []
    for candidate in candidates:
        same_direction = [cluster for cluster in clusters if cluster.lead.rose == candidate.rose]
        own_cluster = _find_cluster(candidate, same_direction)
        if own_cluster:
            own_cluster.members.append(candidate)
        elif _has_room(candidate, same_direction) and not _overlaps_a_lead(candidate, clusters):
            clusters.append(_Cluster([candidate]))
    return [cluster.lead for cluster in clusters]


def _find_cluster(candidate: Candidate, clusters: Sequence[_Cluster]) -> _Cluster | None:
    for cluster in clusters:
        if _belongs_to(candidate, cluster):
            return cluster
    return None


def _belongs_to(candidate: Candidate, cluster: _Cluster) -> bool:
    """Tell whether a phrase belongs to a cluster.

    It does if it contains the lead, is contained in it or has the same words. It also does if it overlaps any
    member and occurs mostly in texts that contain the lead.
    """
    lead = cluster.lead
    if _either_contains_the_other(candidate, lead) or set(candidate.words) == set(lead.words):
        return True
    shared_texts = (candidate.has_phrase & lead.has_phrase).sum()
    if shared_texts < _MIN_SHARED_TEXT_SHARE * candidate.has_phrase.sum():
        return False
    return any(_overlap(candidate, member, min_words=1) for member in cluster.members)


def _has_room(candidate: Candidate, same_direction: Sequence[_Cluster]) -> bool:
    """Tell whether the list has room for another cluster that moved in this phrase's direction."""
    if candidate.rose:
        return len(same_direction) < _MOST_RISING
    lone_words = sum(len(cluster.lead.words) == 1 for cluster in same_direction)
    if len(candidate.words) == 1 and lone_words >= _MOST_FALLING_LONE_WORDS:
        return False
    return len(same_direction) < _MOST_FALLING


def _overlaps_a_lead(candidate: Candidate, clusters: Sequence[_Cluster]) -> bool:
    return any(_overlap(candidate, cluster.lead, _MIN_OVERLAP_WORDS) for cluster in clusters)


def _overlap(first: Candidate, second: Candidate, min_words: int) -> bool:
    """Tell whether one phrase contains the other, or its last `min_words` or more begin the other."""
    if _either_contains_the_other(first, second):
        return True
    for length in range(min_words, LONGEST_PHRASE):
        if first.words[-length:] == second.words[:length] or second.words[-length:] == first.words[:length]:
            return True
    return False


def _either_contains_the_other(first: Candidate, second: Candidate) -> bool:
    first_text = f" {' '.join(first.words)} "
    second_text = f" {' '.join(second.words)} "
    return first_text in second_text or second_text in first_text
