"""Reading tagged corpora: CoNLL-U, two columns, and JSON lines."""

import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Literal, TextIO

from hmmc._storage import FilePath

MAX_LINE = 50_000_000
BLANKS = " \t\r\n"  # other white space, such as a no-break space, can be a word
CONLLU_COLUMNS = {"upos": 3, "xpos": 4}
SUFFIXES = {".conllu": "conllu", ".json": "jsonl", ".jsonl": "jsonl"}
NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # a multiword range, or an empty node
JSON_START = re.compile(r'\[ *([\["][^\t]*|\])$')

Sentence = list[tuple[str, str]]


def read_tagged(
    path: FilePath,
    format: Literal["conllu", "conll", "jsonl"] | None = None,
    *,
    tags: Literal["upos", "xpos"] = "upos",
    encoding: str = "utf-8-sig",
) -> list[Sentence]:
    """Read tagged sentences from a file, which may be gzipped.

    Parameters
    ----------
    path : str or path-like
    format : {"conllu", "conll", "jsonl"}, optional
        By default it is told from the file's name, or else from its first lines.

        - ``"conllu"``: CoNLL-U. Comments, multiword ranges and empty nodes are passed over.
        - ``"conll"``: a word and its tag on each line, with a blank line between sentences.
        - ``"jsonl"``: a JSON list of ``[word, tag]`` on each line.
    tags : {"upos", "xpos"}, default="upos"
        Which column of a CoNLL-U file to read.
    encoding : str, default="utf-8-sig"
        The default is UTF-8, with or without a byte-order mark.

    Returns
    -------
    list of lists of (word, tag)

    Raises
    ------
    ValueError
        If a line is malformed. The message gives the file and the line's number.
    """
    if format not in (None, "conllu", "conll", "jsonl"):
        raise ValueError(f"format must be 'conllu', 'conll', 'jsonl' or None, not {format!r}")
    if str(tags).lower() not in CONLLU_COLUMNS:
        raise ValueError(f"tags must be 'upos' or 'xpos', not {tags!r}")
    path = os.fspath(path)
    with open(path, "rb") as raw:
        binary = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        with io.TextIOWrapper(binary, encoding) as file:
            lines = _Lines(file)
            try:
                sentences = _parse(lines, format or _format_in_name(path), tags.lower())
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):  # it comes from a block that was read ahead
                    lines.number += error.object.count(b"\n", 0, error.start)
                problem = f"it is not {encoding.removesuffix('-sig')} text: pass the file's encoding="
                raise ValueError(f"{path}, line {lines.number + 1}: {problem}") from error
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise ValueError(f"{path} is a damaged or truncated gzip file ({error})") from error
            except ValueError as error:
                raise ValueError(f"{path}, line {lines.number}: {error}") from None
    if all(tag == "_" for sentence in sentences for _, tag in sentence) and any(sentences):
        raise ValueError(f"{path} has no tags: that column holds only '_'")
    fields = (field for sentence in sentences for pair in sentence for field in pair)
    if all(len(field) > 2 and field[0] == field[-1] == '"' for field in fields) and any(sentences):
        raise ValueError(f"{path} has quotes around every word and tag: export it without quoting")
    return sentences


class _Lines:
    """A file's lines without trailing blanks, and the number of the latest."""

    def __init__(self, file: TextIO) -> None:
        self.file, self.number = file, 0

    def __iter__(self) -> Iterator[str]:
        while line := self.file.readline(MAX_LINE):
            self.number += 1
            if len(line) == MAX_LINE:
                raise ValueError(f"a line must be shorter than {MAX_LINE:,} characters")
            if "\0" in line:
                raise ValueError("it holds a null character: if this is UTF-16 text, pass encoding=")
            yield line.rstrip(BLANKS).lstrip("\ufeff")  # joining files leaves their byte-order marks inside

    def again(self, head: list[str]) -> Iterator[str]:
        """All the lines, of which `head` has been read already."""
        self.number = 0
        for line in head:
            self.number += 1
            yield line
        yield from self


def _format_in_name(path: str) -> str | None:
    return SUFFIXES.get(os.path.splitext(path.lower().removesuffix(".gz"))[1])


def _parse(lines: _Lines, format: str | None, tags: str) -> list[Sentence]:
    head = []
    for line in lines:
        head.append(line)
        if line and not line.lstrip(BLANKS).startswith("#"):
            break
    first = head[-1].lstrip(BLANKS) if head else ""
    every_line = lines.again(head)
    if format == "jsonl" or (format is None and JSON_START.match(first)):
        return [_json_sentence(line) for line in every_line if line]
    if format == "conllu" or (format is None and re.match(r"[\d.-]+(\t.*\t|( +\S+){9})", first)):
        return _column_sentences(every_line, partial(_conllu_word, CONLLU_COLUMNS[tags]))
    if tags != "upos":
        raise ValueError(f"tags={tags!r} names a column of CoNLL-U, and this file is not in that format")
    return _column_sentences(every_line, partial(_two_column_word, "\t" if "\t" in first else " "))


def _json_sentence(line: str) -> Sentence:
    try:
        pairs = json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
        raise ValueError(f"expected one whole JSON list of [word, tag] on each line ({cause})") from None
    if not isinstance(pairs, list):
        raise ValueError(f"expected a JSON list of [word, tag], not {line!r:.60}")
    for pair in pairs:
        if not (type(pair) is list and len(pair) == 2 and type(pair[0]) is type(pair[1]) is str):
            raise ValueError(f"expected [word, tag], two strings, not {pair!r:.60}")
    return [(word, sys.intern(tag)) for word, tag in pairs]


def _column_sentences(
    lines: Iterator[str], read_word: Callable[[str, int], tuple[str, str] | None]
) -> list[Sentence]:
    sentences: list[Sentence] = []
    sentence: Sentence = []
    for line in chain(lines, [""]):
        if line and (pair := read_word(line, len(sentence) + 1)):
            sentence.append(pair)
        elif sentence and not line:
            sentences.append(sentence)
            sentence = []
    return sentences


def _conllu_word(column: int, line: str, position: int) -> tuple[str, str] | None:
    line = line.lstrip(" ")
    if line[0] == "#":
        return None
    fields = line.split("\t")
    if len(fields) != 10:
        raise ValueError(f"CoNLL-U has 10 columns between tabs, but {line!r:.60} has {len(fields)}")
    if fields[0] != str(position):
        if NOT_A_WORD.fullmatch(fields[0].strip(" ")):
            return None
        if fields[0].strip(" ") != str(position):
            raise ValueError(f"expected word {position} of the sentence, not {fields[0]!r:.20}")
    word, tag = fields[1].strip(" "), fields[column].strip(" ")
    if not word or not tag or (tag == "_" and column == CONLLU_COLUMNS["upos"]):
        raise ValueError(f"the word or its tag is missing from {line!r:.60}")
    return word, sys.intern(tag)


def _two_column_word(separator: str, line: str, position: int) -> tuple[str, str] | None:
    if separator == " ":
        line = line.replace("\t", " ")
    fields = [field for part in line.split(separator) if (field := part.strip(" "))]
    if fields[0] == "-DOCSTART-" or (len(fields) != 2 and line.startswith("# ")):  # "#" can also be a word
        return None
    if len(fields) != 2:
        between = "a tab" if separator == "\t" else "a tab or a space"
        raise ValueError(f"expected a word and a tag with {between} between them, not {line!r:.60}")
    return fields[0], sys.intern(fields[1])
