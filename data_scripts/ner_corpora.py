"""Read the named-entity corpora of the benchmarks.

Run ``python -m data_scripts.ner_corpora`` to download what is missing and print their sizes.

- Broad Twitter Corpus: Derczynski, Bontcheva and Roberts 2016, CC BY 4.0.
- WNUT-17: Derczynski et al. 2017, CC BY 4.0.
- English Web Treebank: Silveira et al. 2014, with the entities of Universal NER (Mayhew et al.
  2024), CC BY-SA 4.0.
- Parallel Universal Dependencies, with the entities of Universal NER, CC BY-SA 3.0 (Swedish: 4.0).
  ``python -m data_scripts.incidental`` downloads these.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from data_scripts import incidental
from easyadapt.datasets._download import locate


class Sentence(NamedTuple):
    words: tuple[str, ...]
    tags: tuple[str, ...]  # BIO
    parts_of_speech: tuple[str, ...] = ()


def load_twitter() -> list[Sentence]:
    """The Broad Twitter Corpus: people, places and organisations."""
    paths = (locate(f"ner_btc/{section}.conll") for section in "abefgh")
    return without_repeats(sentence for path in paths for sentence in read_conll(path))


def load_wnut() -> list[Sentence]:
    """WNUT-17: six types of rare and emerging entities in user-written text."""
    names = ("wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated")
    paths = (locate(f"ner_wnut17/{name}") for name in names)
    return without_repeats(sentence for path in paths for sentence in read_conll(path))


def load_web() -> list[Sentence]:
    """The English Web Treebank's development and test parts, with parts of speech."""
    stems = (f"ner_ewt_pos_ner/en_ewt-ud-{part}" for part in ("dev", "test"))
    return without_repeats(
        sentence
        for stem in stems
        for sentence in read_treebank(locate(f"{stem}.iob2"), locate(f"{stem}.conllu"))
    )


CORPORA = {"Twitter": load_twitter, "WNUT": load_wnut, "Web": load_web}


def load_parallel() -> tuple[dict[str, list[Sentence]], list[str]]:
    """The same sentences in six languages, in the same order, and the document of each."""
    files = {
        language: list(_numbered_rows(incidental.locate(f"{code}_pud-ud-test.iob2")))
        for code, language in incidental.LANGUAGES.items()
    }
    # The Chinese file has other ids than the rest, and two blocks of it are swapped.
    chinese = files["Chinese"]
    files["Chinese"] = chinese[:375] + chinese[750:875] + chinese[375:750] + chinese[875:]
    corpora = {language: [_tagged(rows) for _, rows in file] for language, file in files.items()}
    return corpora, [name.partition("-")[0] for name, _ in files["English"]]


def read_conll(path: Path) -> Iterator[Sentence]:
    """Read ``token<TAB>tag`` lines, with a blank line after each sentence."""
    for lines in _blocks(path):
        rows = [line.split("\t") for line in lines]
        if any(len(row) != 2 for row in rows):
            raise ValueError(f"{path}: expected token<TAB>tag in the sentence at {lines[0]!r}.")
        words, tags = zip(*rows, strict=True)
        yield Sentence(words, _open_entities(tags))


def read_treebank(entities: Path, treebank: Path) -> Iterator[Sentence]:
    """Join a Universal NER file to its CoNLL-U treebank on the sentence ids."""
    parsed = dict(_numbered_rows(treebank))
    for name, rows in _numbered_rows(entities):
        if len(parsed.get(name, ())) != len(rows):
            raise ValueError(f"{entities} and {treebank} disagree on the tokens of {name}.")
        yield _tagged(rows)._replace(parts_of_speech=tuple(row[4] for row in parsed[name]))


def without_repeats(sentences: Iterable[Sentence]) -> list[Sentence]:
    """Keep the first of sentences with the same words, so that none is in two splits."""
    first: dict[tuple[str, ...], Sentence] = {}
    for sentence in sentences:
        first.setdefault(tuple(word.lower() for word in sentence.words), sentence)
    return list(first.values())


def _blocks(path: Path) -> Iterator[list[str]]:
    # Not splitlines(): tweets hold characters that it would take for line ends.
    lines = path.read_text(encoding="utf-8-sig").split("\n")
    return (list(block) for filled, block in groupby(lines, lambda x: bool(x.strip())) if filled)


def _numbered_rows(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """Each sentence's id and token rows, without ranges (1-2) and empty nodes (1.1)."""
    for lines in _blocks(path):
        (name,) = (x.removeprefix("# sent_id = ") for x in lines if x.startswith("# sent_id = "))
        rows = (line.split("\t") for line in lines)
        yield name, [row for row in rows if row[0].isdigit()]


def _tagged(rows: list[list[str]]) -> Sentence:
    words, tags = zip(*(row[1:3] for row in rows), strict=True)
    return Sentence(words, _open_entities(tags))


def _open_entities(tags: tuple[str, ...]) -> tuple[str, ...]:
    """Turn an I- tag that continues nothing into B-, which is how the scorer reads it."""
    return tuple(
        f"B-{tag[2:]}" if tag.startswith("I-") and before[2:] != tag[2:] else tag
        for before, tag in zip(("O", *tags), tags, strict=False)
    )


if __name__ == "__main__":
    for corpus, load in CORPORA.items():
        loaded = load()
        print(f"{corpus}: {len(loaded)} sentences, {sum(len(s.words) for s in loaded)} tokens")
