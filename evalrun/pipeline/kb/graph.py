"""Chains the relations that a story states."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, product

from evalrun.pipeline.kb.words import Search
from evalrun.pipeline.stages import Sentence
from evalrun.pipeline.text.relations import kinds_in, relations, verbs_in
from evalrun.pipeline.text.words import Analyzer, names

Node = frozenset[str]
"""A thing, as the terms of its name."""

DEPTH = 3
MOST_CHAINS = 200
CHAIN_COVERAGE = 0.3
"""How much of a question a chain's things must make up, for it to be a question about them."""


@dataclass(frozen=True, slots=True)
class Edge:
    start: Node
    kind: str
    end: Node
    sentence: Sentence


@dataclass(frozen=True, slots=True)
class Chain:
    """Edges in the order in which they were followed, from something that the question names."""

    edges: tuple[Edge, ...]
    nodes: tuple[Node, ...]
    forwards: bool


class RelationGraph:
    def __init__(self, sentences: Iterable[Sentence], analyzer: Analyzer) -> None:
        self._analyzer = analyzer
        self._out: dict[Node, list[Edge]] = defaultdict(list)
        self._in: dict[Node, list[Edge]] = defaultdict(list)
        self._nodes_by_term: dict[str, dict[Node, None]] = defaultdict(dict)
        topic, paragraph = "", None
        for sentence in sentences:
            if sentence.paragraph != paragraph:
                topic, paragraph = "".join(sentence.headings[-1:]), sentence.paragraph
            for line in sentence.text.split("\n"):
                stated = relations(line, topic)
                topic = stated[0].subject if stated else topic
                for relation in stated:
                    start, end = self._node(relation.subject), self._node(relation.object)
                    if start and end and start != end:
                        self._add(Edge(start, relation.kind, end, sentence))

    def _node(self, phrase: str) -> Node:
        """The old Tern pump and Tern are one thing, but a capital that opens a phrase proves no name."""
        found = names(phrase)
        is_name = found and not phrase.startswith(found[-1])
        return frozenset(self._analyzer.terms(found[-1] if is_name else phrase))

    def _add(self, edge: Edge) -> None:
        self._out[edge.start].append(edge)
        self._in[edge.end].append(edge)
        for node in (edge.start, edge.end):
            self._nodes_by_term[min(node)][node] = None

    def named_by(self, search: Search) -> list[Node]:
        """The things that the search names in full, less those that are part of a longer name."""
        candidates = [node for term in search.weights for node in self._nodes_by_term.get(term, ())]
        held = [node for node in candidates if node <= search.weights.keys()]
        return [node for node in held if not any(node < other for other in held)]

    def _walk(self, origin: Node, forwards: bool) -> Iterator[Chain]:
        level = [Chain((), (origin,), forwards)]
        for _ in range(DEPTH):
            level = list(islice(self._extended(level), MOST_CHAINS))
            yield from level

    def _extended(self, chains: list[Chain]) -> Iterator[Chain]:
        """Each chain with one more edge, to a thing that it has not passed."""
        for chain in chains:
            edges = self._out if chain.forwards else self._in
            for edge in edges.get(chain.nodes[-1], ()):
                reached = edge.end if chain.forwards else edge.start
                if reached not in chain.nodes:
                    yield Chain((*chain.edges, edge), (*chain.nodes, reached), chain.forwards)

    def chains(self, search: Search) -> dict[Chain, float]:
        """Chains that the search is about, best first, with how much of it each covers."""
        origins = self.named_by(search)
        if not origins:
            return {}
        kinds = kinds_in(search.question)
        verbs = frozenset(self._analyzer.terms(" ".join(verbs_in(search.question))))
        covered = {}
        for origin, forwards in product(origins, (True, False)):
            for chain in self._walk(origin, forwards):
                share = search.share(verbs.union(*chain.nodes))
                if share >= CHAIN_COVERAGE:
                    covered[chain] = share

        def order(chain: Chain) -> tuple[float, bool, bool, int]:
            off_topic = not any(edge.kind in kinds for edge in chain.edges)
            return -covered[chain], off_topic, not chain.forwards, len(chain.edges)

        return {chain: covered[chain] for chain in sorted(covered, key=order)}
