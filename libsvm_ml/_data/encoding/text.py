"""Encodes a column of free text by its words, their pieces, and any sentence encoder."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from ..._utils.arrays import Array, Sparse, column_moments, entry_rows, side_by_side, squared_norms
from ..._utils.checks import from_extra
from ..cells.spellings import FEATURE_GAPS
from .compound import Compound, Terms, positions_of
from .embedding import encoder_named

if TYPE_CHECKING:
    from ..cells.column import Column
    from ..cells.sheet import Sheet


_PIECE_LENGTHS = (2, 5)  # in characters
_ROWS_FOR_A_PIECE = 2
_DECIMALS = 6  # all digits would nearly double the model file


@dataclass(frozen=True, eq=False)
class Text(Compound):
    """Encodes text as two parts of TF-IDF, each of length 1 / sqrt(2): words, and pieces of words.

    The pieces forgive typing errors and inflection, and serve scripts without spaces. An
    `encoder` adds a part with the spread of those two together.
    """

    kind = "text"
    # Each with its inverse document frequency.
    words: Mapping[str, float] = field(default_factory=dict, repr=False)
    pieces: Mapping[str, float] = field(default_factory=dict, repr=False)
    cuts_at_marks: bool = False  # its words were learned so, with a vowel sign ending each
    encoder: str | None = None
    probe: Sequence[float] = field(default=(), repr=False)  # its embedding of a fixed sentence
    embedding_factor: float = 1.0  # on the encoder's features
    most_tokens: int | None = None  # where the encoder cuts a text

    @classmethod
    def accepts(cls, column: Column) -> bool:
        from ..cells.column import FEW_VALUES, ROWS_TO_JUDGE

        if not column.has_words or column.holds_ids:
            return False
        if column.is_mostly_numbers or column.has_many_amounts:
            return False
        if column.has_many_values or column.all_differ:
            return True
        are_sentences = column.share(lambda value: value.count(" ") >= 3) > 0.5
        is_varied = len(column.counts) > min(FEW_VALUES, max(ROWS_TO_JUDGE, column.rows / 2))
        return are_sentences and is_varied

    def read(self, sheet: Sheet) -> tuple[Text, Array]:
        cells = sheet.distinct(self.name)
        texts = ["" if text in FEATURE_GAPS else text for text in cells.values]
        found = Text(self.name, texts, cuts_at_marks=self.cuts_at_marks, encoder=self.encoder)
        return found, cells.codes

    @property
    def width(self) -> int:
        return len(self.words) + len(self.pieces) + len(self.probe)

    def feature_names(self) -> list[str]:
        names = [f"{self.name}={word}" for word in self.words]
        names += [f"{self.name}~{piece}" for piece in self.pieces]
        return names + [f"{self.name}[{at}]" for at in range(len(self.probe))]

    def fitted(self, cells: Array, weights: Array) -> Text:
        of_contents, vocabularies = self._weight_of_each(cells, weights), []
        for terms, fewest in zip(self.terms, (0, _ROWS_FOR_A_PIECE), strict=True):
            rows = terms.rows_with_each(of_contents)
            rarity = (1 + np.log((1 + weights.sum()) / (1 + rows))).round(_DECIMALS)
            pairs = zip(terms.names, rarity.tolist(), strict=True)
            vocabularies.append(dict(compress(pairs, (rows > 0) & (rows >= fewest))))
        fitted = replace(self, contents=(), words=vocabularies[0], pieces=vocabularies[1])
        if not self.encoder:
            return fitted
        parts = fitted.encode(self, cells), self._embeddings(self.encoder, cells)
        own, embedded = (column_moments(each, weights)[1].sum() for each in parts)
        factor = float(f"{(own / embedded) ** 0.5:.4g}") if min(own, embedded) > 1e-9 else 1.0
        encoder = encoder_named(self.encoder)
        probe = encoder.probe.astype(float).round(_DECIMALS).tolist()
        return replace(
            fitted, probe=probe, embedding_factor=factor, most_tokens=encoder.most_tokens
        )

    def encode(self, found: Text, cells: Array) -> Sparse:
        is_alike = found.cuts_at_marks == self.cuts_at_marks
        all_terms = (found if is_alike else replace(self, contents=found.contents)).terms
        parts = []
        for terms, (position, rarity) in zip(all_terms, self._vocabularies, strict=True):
            part = terms.among(position, cells)
            part.data = (1 + np.log(part.data)) * rarity[part.indices]
            lengths = np.sqrt(2 * squared_norms(part))
            part.data = (part.data / lengths[entry_rows(part)]).round(_DECIMALS)
            parts.append(part)
        if self.encoder and self.probe:
            name = found.encoder or self.encoder
            encoder_named(name).check_same(self.probe, self.most_tokens)
            parts.append((self.embedding_factor * found._embeddings(name, cells)).round(_DECIMALS))
        return side_by_side(parts)

    def facts(self, cells: Array, count: int) -> dict[str, Any]:
        return self.terms[0].facts(self._weight_of_each(cells), count) | self._encoder_facts()

    def fitted_facts(self) -> dict[str, Any]:
        return {"distinct": len(self.words), "features": self.width} | self._encoder_facts()

    def without_each_word(self, text: str) -> Iterator[tuple[str, str]]:
        """Yield each distinct word, and the text without it."""
        parts = re.split(f"({self._word})", unicodedata.normalize("NFKC", text))
        words = [self._lowered(part) if at % 2 else None for at, part in enumerate(parts)]
        for word in dict.fromkeys(filter(None, words)):
            yield word, "".join(compress(parts, (each != word for each in words)))

    def features_of_words(self) -> Sparse:
        """Give a row for each word, which counts the word itself and each of its pieces."""
        cells = np.arange(len(self.words))
        pieces = replace(self, contents=list(self.words)).terms[1]
        return side_by_side(
            [sparse.identity(len(cells)), pieces.among(self._vocabularies[1][0], cells)]
        )

    @cached_property
    def terms(self) -> tuple[Terms, Terms]:
        """Count words and pieces.

        Neither spans a space, so each distinct token is cut up only once.
        """
        texts = (self._lowered(unicodedata.normalize("NFKC", text)) for text in self.contents)
        tokens = _counted(texts, analyzer=str.split)
        words = _counted(tokens.names, token_pattern=self._word)
        pieces = _counted(tokens.names, analyzer="char_wb", ngram_range=_PIECE_LENGTHS)
        return (
            Terms(words.names, tokens.counts @ words.counts),
            Terms(pieces.names, tokens.counts @ pieces.counts),
        )

    @property
    def _word(self) -> str:
        return r"\w\w+" if self.cuts_at_marks else _word_with_marks()

    def _lowered(self, text: str) -> str:
        """Lower the case, without the second dot that Python gives the Turkish dotted I."""
        return text.lower() if self.cuts_at_marks else text.lower().replace("i\u0307", "i")

    def _encoder_facts(self) -> dict[str, Any]:
        return {"encoder": self.encoder} if self.encoder else {}

    def _embeddings(self, encoder: str, cells: Array) -> Array:
        texts = [self.contents[at] for at in cells.astype(int).tolist()]
        vectors = encoder_named(encoder).vectors(texts)
        self._held.update(zip(texts, vectors, strict=True))
        return np.array(vectors, dtype=np.float64).reshape(
            len(texts), len(encoder_named(encoder).probe)
        )

    @cached_property
    def _held(self) -> dict[str, Array]:
        """Hold the embeddings, so that the encoder remembers them while this column lives."""
        return {}

    @cached_property
    def _vocabularies(self) -> list[tuple[dict[str, int], Array]]:
        vocabularies = self.words, self.pieces
        return [(positions_of(each), np.array(list(each.values()))) for each in vocabularies]


@cache
def _word_with_marks() -> str:
    """Compile a pattern for words.

    Python's own lacks vowel signs, other marks, and the joiners of Indic and Persian.
    """
    marks = (chr(at) for at in range(0x300, 0x1F000) if unicodedata.category(chr(at))[0] == "M")
    return rf"\w[\w\u200c\u200d{''.join(marks)}]+"


def _counted(texts: Iterable[str], **options: Any) -> Terms:
    counter = from_extra("sklearn.feature_extraction.text", "tables").CountVectorizer(
        lowercase=False, dtype=np.int32, **options
    )
    texts = list(texts)
    if not any(map(counter.build_analyzer(), texts)):  # which it would refuse
        return Terms([], sparse.csr_array((len(texts), 0), dtype=np.int32))
    counts = sparse.csr_array(counter.fit_transform(texts))
    return Terms(counter.get_feature_names_out().tolist(), counts)
