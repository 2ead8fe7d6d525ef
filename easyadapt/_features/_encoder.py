"""Pretrained sentence vectors, with each distinct text encoded once."""

import re
import sys
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from easyadapt._features._cells import read_texts
from easyadapt._features._vector_store import (
    UnusableCacheError,
    VectorStore,
    alike,
    fingerprint,
    memory_of,
)
from easyadapt._stored import Stored, adopt_vectors

#: A model is recognised by its vector for this text.
_PROBE = "Order 66 arrived late; the café was lovely!"
#: How far bfloat16's rounding may move a vector, relative to its length; 1% is usual.
_BFLOAT16_ERROR = 0.04
#: No network reads further than this, and its tokeniser would be slow to find out.
_MOST_CHARACTERS = 50_000
#: Texts of like length are encoded together, about this many characters at a time.
_BATCH_CHARACTERS, _BATCH_CHARACTERS_ON_GPU = 3000, 60_000
#: An object that has been changed in place is asked about so many earlier texts.
_N_WITNESSES = 4


class _Witnesses:
    """Some vectors of a user's object, and its fingerprint when it last gave them."""

    def __init__(self, state: str | None, vectors: dict[str, np.ndarray]) -> None:
        self.state, self.vectors = state, vectors


#: They are the user's texts, so they stay in this process and out of any saved model.
_WITNESSES: "weakref.WeakKeyDictionary[SentenceEncoder, _Witnesses]" = weakref.WeakKeyDictionary()


class SentenceEncoder(Stored, TransformerMixin, BaseEstimator):
    """Turn texts into the vectors of a pretrained model.

    ``encoder="name"`` on a self-tuning estimator stands for ``SentenceEncoder("name")``. Build
    one yourself to keep the vectors on disk, or to choose the prompt or the device. Each distinct
    text is encoded once in a process, whichever estimator, fold or clone asks for it.

    Parameters
    ----------
    model : str, path or object
        The name or folder of a sentence-transformers model, or an object with
        ``encode(list_of_str)``. A named model's own code is never run, and its weights are not
        saved with the estimator. An object is saved with it, and shared by clones.
    revision : str, default=None
        The commit, tag or branch of a named model on the Hugging Face hub; by default the latest.
    prompt : str, default=None
        Put before each text. By default the model's own for classification or queries, and
        ``"query: "`` for the E5 family.
    cache : str or path, default=None
        A folder in which vectors are kept between processes, under a digest of their text.
    device : str, default=None
        Where a named model runs; by default on a GPU if there is one.
    verbose : int, default=0
        Above 0, draw a progress bar while encoding.

    Attributes
    ----------
    prompt_ : str
        What is put before each text.
    n_features_out_ : int
        The length of a vector.

    See Also
    --------
    AutoAdaptClassifier : Takes one as ``encoder``, beside its features of words.
    EnsembleAdaptClassifier : The same for the free text in a table.

    References
    ----------
    Reimers and Gurevych (2019). Sentence-BERT: sentence embeddings using Siamese BERT-networks.
    EMNLP.

    Examples
    --------
    >>> from easyadapt import SentenceEncoder
    >>> class Letters:
    ...     def encode(self, texts):
    ...         return [[text.count("a"), text.count("b")] for text in texts]
    >>> SentenceEncoder(Letters()).fit_transform(["abba", "a"]).tolist()
    [[2.0, 2.0], [1.0, 0.0]]
    """

    _task: str | None = None  # the route through a model that has several

    def __init__(
        self,
        model: Any,
        *,
        revision: str | None = None,
        prompt: str | None = None,
        cache: str | Path | None = None,
        device: str | None = None,
        verbose: int = 0,
    ) -> None:
        self.model = model
        self.revision = revision
        self.prompt = prompt
        self.cache = cache
        self.device = device
        self.verbose = verbose

    def __sklearn_clone__(self) -> "SentenceEncoder":
        return type(self)(**self.get_params(deep=False))  # a pretrained model is never changed

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _follow(self, encoder: Any) -> None:
        """Take on an estimator's new ``encoder``, and keep what ``fit`` noted."""
        new = encoder if isinstance(encoder, SentenceEncoder) else SentenceEncoder(encoder)
        self.set_params(**new.get_params(deep=False) | {"verbose": new.verbose or self.verbose})

    def fit(self, X: Any, y: Any = None) -> "SentenceEncoder":
        """Load the model, and note what its vectors are like.

        Parameters
        ----------
        X : list, array, series or one-column data frame with n_samples texts
            The first is encoded, as a check. Nothing is learnt from them.
        y : object, default=None
            Ignored.

        Returns
        -------
        self
            The fitted encoder.
        """
        for name, value in ("prompt", self.prompt), ("revision", self.revision):
            if not isinstance(value, str | None):
                raise ValueError(f"{name} must be a string or None; got {value!r}.")
        if not isinstance(self.cache, str | Path | None):
            raise ValueError(f"cache must be a folder or None; got {self.cache!r}.")
        model, first = self._load(), read_texts(X)[:1]
        self.prompt_ = _default_prompt(model, self.model) if self.prompt is None else self.prompt
        self._task = _route(model, self.prompt_)
        self._probe, self._max_tokens = None, _max_tokens(model)
        # A probe tells too little of a user's object, so it is compared with what replaces it.
        self._fitted_object = None if is_sentence_transformer(model) else model
        with self._open_store(model) as store:
            vector = self._vectors(model, first, store)[0]
            fresh = vector if self.cache is None else self._encode(model, first)[0]
        if not alike(vector, fresh, _BFLOAT16_ERROR):
            raise ValueError(
                f"The cache {self.cache} holds the vectors of another encoder, which it cannot "
                "tell from this one. Give each a folder of its own."
            )
        self._probe, self.n_features_out_ = store.probe, len(vector)
        _WITNESSES[self] = _Witnesses(store.manner, {first[0]: vector})
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Encode each text.

        Parameters
        ----------
        X : list, array, series or one-column data frame with n_samples texts
            A missing value counts as the empty text.

        Returns
        -------
        ndarray of shape (n_samples, ``n_features_out_``)
            The vectors, in single precision.
        """
        check_is_fitted(self, "n_features_out_")
        model, texts = self._load(), read_texts(X)
        with self._open_store(model) as store:
            if not self._is_as_fitted(model, store, texts):
                raise ValueError(
                    f"The encoder {self.model!s} now gives other vectors than when this model was "
                    "fitted. Restore that version of the encoder, or fit again."
                )
            try:
                vectors = self._vectors(model, texts, store)
            except UnusableCacheError as error:  # a saved model may be far from the folder it knew
                warnings.warn(f"Encoding without the cache. {error}", stacklevel=3)
                vectors = self._vectors(model, texts, replace(store, folder=None))
        witnesses = _WITNESSES[self].vectors
        unusual = np.argsort(-np.linalg.norm(vectors - vectors.mean(axis=0), axis=1))
        for row in np.argmax([*map(len, texts)]), *unusual[:2]:
            if len(witnesses) < _N_WITNESSES:
                witnesses[texts[row]] = vectors[row].copy()
        return vectors

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of the output.

        Parameters
        ----------
        input_features : object, default=None
            Ignored.

        Returns
        -------
        ndarray of str
            The names ``"vector0"``, ``"vector1"`` and so on.
        """
        check_is_fitted(self)
        return np.array([f"vector{i}" for i in range(self.n_features_out_)], dtype=object)

    def _load(self) -> Any:
        if isinstance(self.model, str | Path) and self.model:
            files = Path(self.model).rglob("*") if Path(self.model).is_dir() else []
            changed = max((file.stat().st_mtime_ns for file in files), default=0)
            return _load_named(str(self.model), self.revision, self.device, changed)
        if not callable(getattr(self.model, "encode", None)) or isinstance(self.model, bytes | str):
            raise ValueError(
                "An encoder must be a sentence-transformers model's name or folder, or an object "
                f"with encode(list_of_str); got {self.model!r}. A scikit-learn transformer goes to "
                "encoder= as it is, without SentenceEncoder."
            )
        return self.model

    @contextmanager
    def _open_store(self, model: Any) -> Iterator[VectorStore]:
        """A network is known by its probe, which training changes; other objects by state too."""
        memory, is_network = memory_of(model), is_sentence_transformer(model)
        if not is_network and (state := fingerprint(model)) != memory.state_after_use:
            memory.state = state
        manner = memory.state + self._manner(model)
        # Unless it must, an object is asked for the user's texts alone: it may be a table of them,
        # or a paid service.
        probe = None
        if is_network or self.cache is not None or self._probe is not None:
            is_known = not is_network and manner in memory.probes
            probe = memory.probes[manner] if is_known else self._encode(model, [_PROBE])[0]
        try:
            yield VectorStore(memory.vectors_for(manner, probe), manner, probe, self.cache)
        finally:
            memory.state_after_use = "" if is_network else fingerprint(model)

    def _manner(self, model: Any) -> str:
        # The probe is too short to show how far a model reads.
        reach, route = getattr(model, "max_seq_length", ""), self._task or ""
        return f"{type(model).__name__} {reach} {self.prompt_}{route}"

    def _is_as_fitted(self, model: Any, store: VectorStore, texts: list[str]) -> bool:
        """An object is asked extra texts only once after it has been changed or replaced."""
        if self._max_tokens and _max_tokens(model) not in (None, self._max_tokens):
            return False
        if self._probe is not None and not _is_same(self._probe, store.probe):
            return False
        witnesses = _WITNESSES.setdefault(self, _Witnesses(None, {}))
        if self._fitted_object is None or witnesses.state == store.manner:
            return True
        expected = dict(witnesses.vectors)
        if self._fitted_object is not model:
            longest = max(texts, key=len)
            expected[longest] = self._encode(self._fitted_object, [longest])[0]
        if expected and not all(map(_is_same, expected.values(), self._encode(model, [*expected]))):
            return False
        witnesses.state = store.manner
        return True

    def _vectors(self, model: Any, texts: list[str], store: VectorStore) -> np.ndarray:
        from tqdm.auto import tqdm

        vectors = store.look_up(texts)
        if store.folder is not None and not is_sentence_transformer(model):
            by_class = replace(store, memory={}, manner=self._manner(model))
            found = by_class.look_up([text for text in texts if text not in vectors])
            if found := adopt_vectors(found, lambda t, v: _is_same(v, self._encode(model, [t])[0])):
                store.keep(found)
                vectors |= found
        missing = sorted(set(texts) - vectors.keys(), key=lambda text: (len(text), text))
        on_gpu = getattr(getattr(model, "device", None), "type", "cpu") != "cpu"
        hidden = not (self.verbose and len(missing) > 1)
        with tqdm(total=len(missing), desc="Encoding", unit="text", disable=hidden) as progress:
            for batch in _batches(missing, on_gpu):
                found = dict(zip(batch, self._encode(model, batch), strict=True))
                store.keep(found)
                vectors |= found
                progress.update(len(batch))
        return np.array([vectors[text] for text in texts])

    def _encode(self, model: Any, texts: list[str]) -> np.ndarray:
        if is_sentence_transformer(model):
            options = {"batch_size": len(texts), "show_progress_bar": False}
            with without_autocast(model):
                vectors = model.encode(without_halves(texts), **self._routing(), **options)
        else:
            vectors = model.encode([self.prompt_ + text for text in texts])
        return check_vectors(vectors, len(texts))

    def _routing(self) -> dict[str, Any]:
        return {"prompt": self.prompt_} | ({"task": self._task} if self._task else {})


def without_autocast(model: Any) -> Any:
    """Under the caller's autocast, a network would give other vectors than outside it."""
    import torch

    device = model.device.type
    is_available = torch.amp.is_autocast_available(device)
    return torch.autocast(device, enabled=False) if is_available else nullcontext()


def without_halves(texts: list[str]) -> list[str]:
    """A tokeniser refuses half an emoji, which truncated JSON leaves behind."""
    return [text[:_MOST_CHARACTERS].encode(errors="replace").decode() for text in texts]


def check_vectors(vectors: Any, n_texts: int) -> np.ndarray:
    if hasattr(vectors, "detach"):  # a PyTorch tensor, on any device and in any precision
        vectors = vectors.detach().float().cpu().numpy()
    vectors = np.array(vectors, dtype=np.float32)  # a copy: the encoder may write to its own again
    if vectors.ndim != 2 or len(vectors) != n_texts or not np.isfinite(vectors).all():
        raise ValueError(
            f"The encoder must return one row of finite numbers for each text, but for {n_texts} "
            f"texts it gave the shape {vectors.shape}, with {np.sum(~np.isfinite(vectors))} NaN or "
            "infinite values."
        )
    return vectors


def _is_same(first: np.ndarray, second: Any) -> bool:
    """Whether two vectors agree as closely as the precision in which they were computed allows."""
    # bfloat16 is float32 with the lower 16 bits at zero. So are counts, which have no rounding.
    is_rough = any(
        (vector % 1).any() and not (vector.view(np.uint32) & 0xFFFF).any()
        for vector in (first, second)
    )
    return alike(first, second, _BFLOAT16_ERROR) if is_rough else alike(first, second)


@lru_cache(maxsize=2)
def _load_named(name: str, revision: str | None, device: str | None, changed: int) -> Any:
    """``changed`` is when a folder last was, so that a new model in it is loaded anew."""
    try:
        from sentence_transformers import SentenceTransformer, __version__
    except ImportError as error:
        raise ImportError(
            f"The encoder {name!r} needs sentence-transformers. Install the extra, with "
            "pip install '.[encoders]' in easyadapt's folder, or pass an object with "
            "encode(list_of_str)."
        ) from error
    if int(__version__.split(".")[0]) < 6:
        raise ImportError(
            f"sentence-transformers {__version__} would run any code that comes with the model "
            f"{name!r}. Upgrade it: pip install 'sentence-transformers>=6'."
        )
    try:
        return SentenceTransformer(name, revision=revision, device=device, trust_remote_code=False)
    except Exception as error:  # each library on the way to the hub has errors of its own
        raise ValueError(
            f"The encoder {name!r} could not be loaded. Check its name or folder, and the network; "
            "offline, pass a folder that holds it. A model that needs its own code is not run: "
            f"load it yourself and pass the object. The cause: {error}"
        ) from error


def is_sentence_transformer(model: Any) -> bool:
    library = sys.modules.get("sentence_transformers")
    return library is not None and isinstance(model, library.SentenceTransformer)


def _max_tokens(model: Any) -> int | None:
    return model.max_seq_length if is_sentence_transformer(model) else None


def _default_prompt(model: Any, name: Any) -> str:
    if not is_sentence_transformer(model):
        return ""
    purposes = [model.default_prompt_name, "classification", "Classification", "query"]
    for purpose in purposes + ["document"] * (_router(model) is not None):
        if model.prompts.get(purpose):
            return model.prompts[purpose]
    # E5 was trained with a prompt, but says so only in its card, which is saved with it.
    card = getattr(model, "_model_card_text", None) or ""
    titles = re.findall(r"^(?:model-index:\s+- name:|base_model:[\s-]+)(.*)", card, re.MULTILINE)
    titles += re.findall(r"^#+ (.*)", card, re.MULTILINE)[:1]
    folder = Path(name).name if isinstance(name, str | Path) else ""
    names = f"{folder} {model.model_card_data.base_model} {' '.join(titles)}".lower()
    return "query: " if re.search(r"(?<![a-z0-9])e5(?![a-z0-9])", names) else ""


def _router(model: Any) -> Any:
    modules = model.modules() if is_sentence_transformer(model) else ()
    return next((module for module in modules if hasattr(module, "route_mappings")), None)


def _route(model: Any, prompt: str) -> str | None:
    """The task that sends a prompt down the route it was trained with; None for the default."""
    if (router := _router(model)) is None:
        return None
    mapped = [task for task, _ in router.route_mappings]
    tasks = [task for task in (*mapped, *router.sub_modules) if task]
    names = [name for name, text in model.prompts.items() if text and text == prompt]
    names += ["document"] * bool({"passage", "corpus"} & {*names}) + [prompt.strip(": ")]
    if not (router.default_route or None in mapped or "text" in tasks):
        names += ["query", *tasks]
    return next((name for name in names if name in tasks), None)


def _batches(texts: list[str], on_gpu: bool) -> list[list[str]]:
    n_characters = _BATCH_CHARACTERS_ON_GPU if on_gpu else _BATCH_CHARACTERS
    batches: list[list[str]] = []
    for text in texts:
        if not batches or len(batches[-1]) * (len(text) + 20) > n_characters:
            batches.append([])
        batches[-1].append(text)
    return batches
