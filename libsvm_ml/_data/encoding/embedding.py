"""Runs the sentence encoders of the `embed` extra, which load only when a text is embedded."""

from __future__ import annotations

import logging
import os
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ..._utils.arrays import Array
from ..._utils.checks import from_extra
from ..._utils.progress import is_watched

_PROBE = "A fixed sentence shows whether this is still the same encoder."
_SAME_WITHIN = 0.01  # of the probe's length; another processor or precision moves it far less
_RECENT_TEXTS = 20_000  # whose vectors outlive their table, for the next fit of a grid search
_TEXTS_FOR_A_BAR = 200


def encoder_name(given: Any) -> str | None:
    """Give the name under which a model stores an encoder. A folder goes by its full path."""
    if given is not None and not (isinstance(given, str | os.PathLike) and os.fspath(given)):
        raise ValueError("embed must be the name or folder of a sentence-transformers model")
    return None if given is None else str(Path(given).resolve() if Path(given).is_dir() else given)


class Encoder:
    def __init__(self, name: str) -> None:
        self._name, self._model, self._lock = name, _loaded(name), threading.Lock()
        self._known = WeakValueDictionary[str, Array]()
        self._recent = deque[Array](maxlen=_RECENT_TEXTS)
        (self.probe,) = self.vectors([_PROBE])
        self.most_tokens: int | None = self._model.max_seq_length

    def vectors(self, texts: Sequence[str]) -> list[Array]:
        """Embed these texts. No text is embedded again while anybody holds its vector."""
        with self._lock:
            found = {text: self._known.get(text) for text in texts}
            new = [text for text, vector in found.items() if vector is None]
            is_long = len(new) > _TEXTS_FOR_A_BAR and is_watched()
            rows = self._model.encode(new, show_progress_bar=is_long) if new else ()
            for text, row in zip(new, rows, strict=True):
                found[text] = self._known[text] = vector = np.array(row, dtype=np.float32)
                self._recent.append(vector)
            return [self._known[text] for text in texts]

    def check_same(self, probe: Sequence[float], most_tokens: int | None) -> None:
        if most_tokens not in (None, self.most_tokens):
            raise ValueError(
                f"the encoder {self._name!r} cuts texts at {self.most_tokens} tokens, and the one "
                f"that this model was trained with at {most_tokens}; name a copy of that one with "
                "--embed, or train again"
            )
        limit = _SAME_WITHIN * np.linalg.norm(probe)
        if len(probe) != len(self.probe) or not np.linalg.norm(self.probe - probe) <= limit:
            raise ValueError(
                f"the encoder {self._name!r} gives other embeddings than the one that this model "
                "was trained with; name a copy of that one with --embed, or train again"
            )


def encoder_named(name: str) -> Encoder:
    files = sorted(Path(name).glob("*")) if Path(name).is_dir() else []
    return _encoder(name, tuple(each.stat().st_mtime_ns for each in files))


@lru_cache(maxsize=2)
def _encoder(name: str, changed: tuple[int, ...]) -> Encoder:
    """Load an encoder. A folder is loaded again once its files have `changed`."""
    return Encoder(name)


def _loaded(name: str) -> Any:
    load = from_extra("sentence_transformers", "embed").SentenceTransformer
    if Path(name).is_absolute() and not Path(name).is_dir():
        raise ValueError(
            f"the encoder's folder {name} is missing; restore it, or give --embed FOLDER"
        )
    with _quietly():
        if _is_whole_here(name):
            with suppress(Exception):  # a copy on this machine needs no network
                return load(name, trust_remote_code=False, local_files_only=True)
        try:
            model = load(name, trust_remote_code=False)
        except Exception as error:  # the hub, transformers and torch each have their own
            cause = str(error).strip().partition("\n")[0][:200]
            advice = (
                "name the folder of a sentence-transformers model that brings no code of its own"
                if Path(name).is_dir()
                else "check its name and the network, or copy it to a folder and name that"
            )
            raise ValueError(f"cannot load the encoder {name!r}; {advice} ({cause})") from error
    if not _is_whole_here(name):
        raise ValueError(
            f"the copy of the encoder {name!r} on this machine lacks some of its settings, and "
            "they could not be fetched; connect to the network once, or name a whole copy's folder"
        )
    return model


def _is_whole_here(name: str) -> bool:
    """Tell whether the hub's cache has the encoder's settings, or knows that there are none.

    Without them sentence-transformers silently builds another model from the same weights.
    """
    if Path(name).is_dir():
        return True
    cached = from_extra("huggingface_hub", "embed").try_to_load_from_cache
    folder = os.getenv("SENTENCE_TRANSFORMERS_HOME")
    for repository in (name, f"sentence-transformers/{name}"):
        with suppress(ValueError):  # no name that the hub allows
            modules = cached(repository, "modules.json", folder)
            if isinstance(modules, str):
                return cached(repository, "sentence_bert_config.json", folder) is not None
            if modules is not None:
                return True
    return False


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence the libraries' reports of retries and of loaded weights, which would bury ours."""
    bars = from_extra("transformers.utils.logging", "embed")
    hides_bars = bars.is_progress_bar_enabled() and not is_watched()
    loggers = list(
        map(logging.getLogger, ("huggingface_hub", "transformers", "sentence_transformers"))
    )
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    if hides_bars:
        bars.disable_progress_bar()
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
        if hides_bars:
            bars.enable_progress_bar()
