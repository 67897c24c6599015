import gzip
import random

import pytest

from hmmc.text import _tagged_files, read_tagged

CONLLU = """\
# sent_id = 1
# text = Vámonos 10 000
1-2\tVámonos\t_\t_\t_\t_\t_\t_\t_\t_
1\tVamos\tir\tVERB\tvm\t_\t0\troot\t_\t_
2\tnos\tyo\tPRON\tpp\t_\t1\tobj\t_\t_
2.1\tfue\tir\tVERB\tvm\t_\t_\t_\t_\t_
3\t10 000\t_\tNUM\tz\t_\t1\tobl\t_\t_

1\t#\t#\tSYM\tf\t_\t0\troot\t_\t_
2\t_\t_\tPUNCT\tf\t_\t1\tpunct\t_\t_
"""
COLUMNS = "Vamos\tVERB\nnos\tPRON\n10 000\tNUM\n\n#\tSYM\n_\tPUNCT\n"
JSONL = '[["Vamos", "VERB"], ["nos", "PRON"], ["10 000", "NUM"]]\n[["#", "SYM"], ["_", "PUNCT"]]\n'
EXPECTED = [[("Vamos", "VERB"), ("nos", "PRON"), ("10 000", "NUM")], [("#", "SYM"), ("_", "PUNCT")]]
SAMPLES = pytest.mark.parametrize("text", [CONLLU, COLUMNS, JSONL], ids=["conllu", "conll", "jsonl"])

WAYS_TO_SAVE = {
    "clean": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "more blank lines": lambda text: ("\n \n" + text.replace("\n\n", "\n\t\n\n") + "\n\n").encode(),
    "trailing blanks": lambda text: text.replace("\n", " \t\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.fixture
def read(tmp_path):
    def read(content, *args, **kwargs):
        path = tmp_path / "corpus"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_tagged(path, *args, **kwargs)

    return read


@SAMPLES
@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_every_format_however_saved(text, way, read):
    assert read(WAYS_TO_SAVE[way](text)) == EXPECTED


@SAMPLES
def test_joined_files_and_other_encodings(text, read):
    assert read((text + "\n").encode("utf-8-sig") * 2) == EXPECTED * 2
    assert read(text.encode("utf-16"), encoding="utf-16") == EXPECTED
    for encoding in ("utf-16", "utf-16-le"):
        with pytest.raises(ValueError, match=r"corpus, line \d: .*encoding="):
            read(text.encode(encoding))


def test_language_specific_tags(read):
    assert [tag for _, tag in read(CONLLU, tags="xpos")[0]] == ["vm", "pp", "z"]
    with pytest.raises(ValueError, match="no tags"):
        read("1\ta\t_\tX\t_\t_\t_\t_\t_\t_\n", tags="xpos")
    with pytest.raises(ValueError, match="not in that format"):
        read(COLUMNS, tags="xpos")


@pytest.mark.parametrize(
    "word", ["#", "#tag", "# 1", "[", "[[", "[]", '["', "1", "1-2", '"', "\xa0", "a\u2028b"]
)
def test_words_that_look_like_markup(word, read):
    assert read(f"{word}\tX\n") == [[(word, "X")]]
    assert read(f"{word}\tX\nb\tY\n") == [[(word, "X"), ("b", "Y")]]


def test_spaces_comments_and_document_marks(read):
    text = "# from a shared task\n-DOCSTART- O\n\nEU  B-ORG\n# O\n"
    assert read(text) == [[("EU", "B-ORG"), ("#", "O")]]
    assert read("# sent_id = 1\n# newpar\na\tX\n") == [[("a", "X")]]


def test_empty_files_and_sentences(read):
    assert read("") == read("\n\n") == []
    assert read('[]\n[["a", "X"]]') == [[], [("a", "X")]]


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (CONLLU.replace("\tobj", ""), 5, "10 columns"),
        (CONLLU.replace("\t", " "), 3, "10 columns"),
        (CONLLU.replace("\n\n", "\n"), 8, "expected word 4"),
        (CONLLU.replace("PRON", "_"), 5, "tag is missing"),
        (COLUMNS.replace("\tNUM", ""), 3, "a word and a tag"),
        (COLUMNS.replace("PRON", "PRON\tO"), 2, "a word and a tag"),
        (COLUMNS.replace("nos", ""), 2, "a word and a tag"),
        (JSONL[:-4], 2, "whole JSON list"),
        (JSONL + '[["a", 1]]', 3, "two strings"),
        (JSONL + "{}", 3, "JSON list"),
        ('["ab", "cd"]', 1, "two strings"),
        ("[" * 100_000, 1, "JSON list"),
        (b"a\tX\n" * 5000 + "é\tX\n".encode("latin-1"), 5001, "not utf-8"),
    ],
    ids=range(13),
)
def test_a_malformed_line_is_named(content, line, cause, read):
    with pytest.raises(ValueError, match=f"corpus, line {line}: .*{cause}"):
        read(content)


def test_limits_and_options(read, monkeypatch):
    with pytest.raises(ValueError, match="truncated gzip"):
        read(gzip.compress(COLUMNS.encode())[:-9])
    with pytest.raises(ValueError, match="format must be"):
        read(COLUMNS, "csv")
    with pytest.raises(ValueError, match="10 columns"):
        read(COLUMNS, "conllu")
    monkeypatch.setattr(_tagged_files, "MAX_LINE", 100)
    with pytest.raises(ValueError, match="shorter than 100"):
        read(gzip.compress(b"a" * 1000))


@SAMPLES
def test_random_damage_gives_sentences_or_a_named_error(text, read):
    generator = random.Random(0)
    for _ in range(300):
        content = bytearray(text.encode())
        for _ in range(3):
            position = generator.randrange(len(content))
            content[position : position + generator.randrange(4)] = generator.choices(
                b'\t\n #[]",1-\xff', k=2
            )
        try:
            assert all(type(word) is type(tag) is str for sentence in read(content) for word, tag in sentence)
        except ValueError as error:
            assert "corpus, line" in str(error)


@pytest.mark.parametrize(
    ("name", "n_sentences", "n_words"),
    [
        ("ud/en_ewt/en_ewt-ud-train.conllu.gz", 12_544, 204_577),
        ("ud/fi_tdt/fi_tdt-ud-test.conllu", 1_555, 21_070),
        ("twitter_ark/oct27.train", 1_000, 14_619),
        ("twitter_cse473/twt.test.json", 5_000, 73_523),
    ],
)
def test_published_sizes(name, n_sentences, n_words, data):
    sentences = read_tagged(data / name)
    assert (len(sentences), sum(map(len, sentences))) == (n_sentences, n_words)


def test_an_export_that_quotes_every_field_is_refused(read):
    with pytest.raises(ValueError, match="without quoting"):
        read('"Jane"\t"N"\n"paid"\t"V"\n')
    assert read('"\t"\n"Jane"\tN\n') == [[('"', '"'), ('"Jane"', "N")]]
