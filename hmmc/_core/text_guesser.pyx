"""The candidate states of any word, known or not, with their emission weights.

P(tag | word) blends three sources, each the prior of the one before: the word's own counts, those of
its form in other letter cases, and a regression on its spelling. By Bayes' rule, dividing by a
state's count gives P(word | state), up to a factor that all of the word's candidates share.
"""

from unicodedata import category

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_GetItem
from libc.math cimport log
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset
from numpy cimport PyArray_DATA as data_of

from hmmc._core cimport text_features as spelling
from hmmc._core.text_features cimport MAX_FEATURES, MAX_LETTERS, Keys, Letters, mix, mix_letters, note
from hmmc._core.key_table cimport KeyTable, add_key, fetch_key, find_key, prefetch, resize_keys
from hmmc._core.text_softmax cimport Rows, descend, predict
from hmmc._core.vector cimport LANES

cnp.import_array()

cdef enum:
    MAX_GUESSES = 12  # candidates beyond the tags that the word was seen with
    MIN_STEM = 3
    MAX_ENDING = 5
    STEPS_BETWEEN_SIGNALS = 8192

# Chosen on development splits of English, Finnish and Twitter corpora.
cdef double PRIOR_COUNT = 0.3, SPELLING_COUNT = 3, SHARPNESS = 1.1, MIN_SHARE = 3e-3

CATEGORIES = "Lu Ll Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Cs Co Cn".split()
cdef uint8_t[0x110000] known_kinds

cdef struct Word:
    Keys keys
    bint capital
    int64_t form  # -1 if it was seen in no letter case
    double n_other  # how often it was seen in other cases


cdef uint8_t kind_of(Py_UCS4 character) except 0:
    """A character's Unicode category as a number, except that each ASCII mark is a kind of its own."""
    cdef uint64_t code = <uint64_t>character
    if not known_kinds[code]:
        name = category(chr(code)).replace("Lt", "Lu")
        known_kinds[code] = code if code < 128 and name[0] in "PS" else CATEGORIES.index(name) + 1
    return known_kinds[code]


cdef inline object word_at(list words, Py_ssize_t index):
    """Also starts loading a later word, since a corpus leaves them all over memory."""
    cdef char* later = <char*>PyList_GetItem(words, min(index + 4, len(words) - 1))
    prefetch(later)
    prefetch(later + 56)
    return words[index]


def is_capitalised(list words):
    cdef uint8_t[::1] result = np.empty(len(words), np.uint8)
    cdef Py_ssize_t index
    for index in range(len(words)):
        word = word_at(words, index)
        result[index] = len(word) > 0 and kind_of(spelling.PyUnicode_ReadChar(word, 0)) == spelling.UPPER
    return result.base


cdef Rows rows_of(tuple arrays):
    if arrays is None:
        return Rows(NULL, NULL, NULL)
    starts, tags, values = arrays
    return Rows(<int64_t*>data_of(starts), <int32_t*>data_of(tags), <double*>data_of(values))


cdef inline cnp.ndarray empty(cnp.npy_intp size, int dtype):
    return cnp.PyArray_EMPTY(1, &size, dtype, 0)


cdef inline void add_row(Rows rows, int64_t row, double factor, double* total) noexcept nogil:
    cdef int64_t k
    if rows.starts and row >= 0:
        for k in range(rows.starts[row], rows.starts[row + 1]):
            total[rows.tags[k]] += factor * rows.values[k]


cdef class Guesser:
    """Sparse matrices are (int64 starts, int32 tags, float64 values), with a row for each word or form.

    A form is a case-folded word. `form_states` has, for each entry of `form_counts`, the state of the
    form's own or else 0. Other words are in state 1 + tag, or 1 + n_tags + tag if capitalised.
    """

    cdef object owners
    cdef KeyTable form_numbers, feature_numbers
    cdef Rows form_counts, weights
    cdef int64_t[::1] form_of_number
    cdef const int32_t[::1] form_states, top_tags
    cdef const double[::1] state_counts
    cdef int n_tags

    def __cinit__(self, list forms, tuple form_counts, form_states, top_tags, state_counts, int n_tags):
        cdef Letters letters
        cdef int64_t index
        cdef uint64_t key
        self.owners, self.form_counts, self.n_tags = [form_counts], rows_of(form_counts), n_tags
        self.form_states, self.top_tags, self.state_counts = form_states, top_tags, state_counts
        resize_keys(&self.form_numbers, 10)
        resize_keys(&self.feature_numbers, 10)
        self.form_of_number = np.empty(len(forms), np.int64)
        for index in range(len(forms)):
            spelling.read_letters(forms[index], &letters)
            if letters.size < MAX_LETTERS:
                key = mix_letters(0, &letters, 0, letters.size)
                self.form_of_number[add_key(&self.form_numbers, key)] = index

    def __dealloc__(self):
        free(self.form_numbers.slots)
        free(self.feature_numbers.slots)

    cdef inline int64_t find_form(self, const Letters* letters, int size) noexcept:
        cdef int64_t number = find_key(&self.form_numbers, mix_letters(0, letters, 0, size))
        return self.form_of_number[number] if number >= 0 else -1

    cdef int study(self, text, Rows counts, int64_t row, Word* word, double* other_counts) except -1:
        """Describe a word, and count its tags in other letter cases."""
        cdef Letters letters
        cdef uint8_t[MAX_LETTERS] kinds
        cdef int index, case, top = 0
        cdef int64_t entry, stem
        cdef uint64_t key
        spelling.read_letters(text, &letters)
        for index in range(letters.size):
            kinds[index] = kind_of(letters.codes[index])
        word.keys.size = 0
        note(&word.keys, spelling.BIAS)
        case = spelling.note_shape(&word.keys, kinds, letters.size)
        spelling.fold_letters(text, &letters)
        spelling.note_affixes(&word.keys, &letters)

        word.capital, word.form, word.n_other = case > 0, self.find_form(&letters, letters.size), 0
        memset(other_counts, 0, self.n_tags * sizeof(double))
        if word.form >= 0:
            add_row(self.form_counts, word.form, 1, other_counts)
            add_row(counts, row, -1, other_counts)
            for entry in range(self.form_counts.starts[word.form], self.form_counts.starts[word.form + 1]):
                index = self.form_counts.tags[entry]
                word.n_other += other_counts[index]
                top = index if other_counts[index] > other_counts[top] else top
        note(&word.keys, mix(mix(spelling.OTHER_CASE, case), top + 1 if word.n_other else 0))
        if word.n_other:
            index = (word.n_other >= 2) + (word.n_other >= 8) + (word.n_other >= 32)
            note(&word.keys, mix(mix(spelling.OTHER_CASE_COUNT, top), index))

        for index in range(letters.size - 1, max(<int>MIN_STEM, letters.size - MAX_ENDING) - 1, -1):
            stem = self.find_form(&letters, index)
            if stem >= 0:
                key = mix(spelling.STEM_AND_ENDING, self.top_tags[stem])
                note(&word.keys, mix_letters(key, &letters, index, letters.size))
                note(&word.keys, mix(spelling.STEM, self.top_tags[stem]))
                break
        return 0

    def number_features(self, list words, tuple word_counts):
        """The features of the training words, as the starts and the columns of a sparse matrix."""
        cdef int64_t[::1] starts = np.zeros(len(words) + 1, np.int64)
        cdef int64_t[::1] features = np.empty(len(words) * MAX_FEATURES, np.int64)
        cdef double[::1] other_counts = np.empty(self.n_tags)
        cdef Rows counts = rows_of(word_counts)
        cdef int64_t row, k
        cdef Word word
        for row in range(len(words)):
            PyErr_CheckSignals()
            self.study(word_at(words, row), counts, row, &word, &other_counts[0])
            for k in range(word.keys.size):
                fetch_key(&self.feature_numbers, word.keys.values[k])
            for k in range(word.keys.size):
                features[starts[row] + k] = add_key(&self.feature_numbers, word.keys.values[k])
            starts[row + 1] = starts[row] + word.keys.size
        return starts.base, features.base[:starts[len(words)]]

    def train(
        self,
        tuple weights,
        const int64_t[::1] starts,
        const int64_t[::1] features,
        tuple tag_shares,
        const int64_t[::1] rows,
        const double[::1] rates,
    ):
        """Take one step for each of `rows`, and keep `weights` as the regression's."""
        self.owners.append(weights)
        self.weights = rows_of(weights)
        cdef double[::1] errors = np.empty(self.n_tags + LANES), squares = np.ones(self.feature_numbers.size)
        cdef Rows shares = rows_of(tag_shares)
        cdef const int64_t* own
        cdef int64_t step, size, row, last = rows.shape[0] - 1
        with nogil:
            for step in range(rows.shape[0]):
                if step % STEPS_BETWEEN_SIGNALS == 0:
                    with gil:
                        PyErr_CheckSignals()
                row = rows[min(step + 3, last)]
                prefetch(&starts[row])
                prefetch(shares.starts + row)
                row = rows[min(step + 2, last)]
                for size in range(3):
                    prefetch(&features[starts[row]] + 8 * size)
                prefetch(shares.tags + shares.starts[row])
                prefetch(shares.values + shares.starts[row])
                row = rows[min(step + 1, last)]
                for size in range(starts[row], starts[row + 1]):
                    prefetch(self.weights.starts + features[size])
                    prefetch(&squares[features[size]])
                own, size = &features[starts[rows[step]]], starts[rows[step] + 1] - starts[rows[step]]
                predict(self.weights, own, size, 1, self.n_tags, &errors[0])
                add_row(shares, rows[step], -1, &errors[0])
                descend(self.weights, own, size, &errors[0], self.n_tags, rates[step], &squares[0])

    cdef void blend(self, const Word* word, const double* other_counts, double* shares) noexcept:
        cdef int64_t[MAX_FEATURES] features
        cdef int k, size = 0
        for k in range(word.keys.size):
            fetch_key(&self.feature_numbers, word.keys.values[k])
        for k in range(word.keys.size):
            features[size] = find_key(&self.feature_numbers, word.keys.values[k])
            size += features[size] >= 0
        predict(self.weights, features, size, SHARPNESS, self.n_tags, shares)
        cdef double scale = PRIOR_COUNT / (word.n_other + SPELLING_COUNT)
        for k in range(self.n_tags):
            shares[k] = scale * (other_counts[k] + SPELLING_COUNT * shares[k])

    cdef int select(
        self, const Word* word, const double* shares, int room, int32_t* states, double* weights
    ) noexcept:
        """Write the likeliest tags' states and log weights, heaviest first. Returns their number."""
        cdef int64_t k, first = self.form_counts.starts[word.form] if word.form >= 0 else 0
        cdef bint common = word.form >= 0 and self.form_states[first] > 0
        cdef int64_t n_choices = self.form_counts.starts[word.form + 1] - first if common else self.n_tags
        cdef double share, top = 0
        cdef int32_t state, size = 0
        for k in range(n_choices):
            share = shares[self.form_counts.tags[first + k] if common else k]
            if share >= min(MIN_SHARE * top, 1) and (size < room or share > weights[size - 1]):
                top, size = max(top, share), min(size + 1, room)
                state = self.form_states[first + k] if common else 1 + word.capital * self.n_tags + k
                insert(states, weights, size - 1, state, share)
        while weights[size - 1] < min(MIN_SHARE * top, 1):  # a tag that was seen always stays
            size -= 1
        for k in range(size):
            insert(states, weights, k, states[k], log(weights[k] / (self.state_counts[states[k]] + 1)))
        return size

    def candidates(self, list words, tuple word_counts=None):
        """The decoder's table for these words, which are unknown unless their counts are given."""
        cdef Rows counts = rows_of(word_counts)
        cdef int64_t row, room, n_words = len(words)
        room = n_words * MAX_GUESSES + (counts.starts[n_words] if counts.starts else 0)
        table = empty(n_words + 1, cnp.NPY_INT64), empty(room, cnp.NPY_INT32), empty(room, cnp.NPY_DOUBLE)
        cdef cnp.ndarray scratch = empty(2 * self.n_tags + LANES, cnp.NPY_DOUBLE)
        cdef double* other_counts = <double*>data_of(scratch)
        cdef double* shares = other_counts + self.n_tags
        cdef Rows out = rows_of(table)
        cdef int64_t* starts = <int64_t*>out.starts
        cdef Word word
        starts[0] = 0
        for row in range(n_words):
            PyErr_CheckSignals()
            self.study(word_at(words, row), counts, row, &word, other_counts)
            self.blend(&word, other_counts, shares)
            add_row(counts, row, 1, shares)
            room = MAX_GUESSES + (counts.starts[row + 1] - counts.starts[row] if counts.starts else 0)
            starts[row + 1] = starts[row] + self.select(
                &word, shares, room, <int32_t*>out.tags + starts[row], out.values + starts[row]
            )
        return table


cdef inline void insert(int32_t* states, double* weights, int size, int32_t state, double weight) noexcept:
    while size and weights[size - 1] < weight:
        states[size], weights[size] = states[size - 1], weights[size - 1]
        size -= 1
    states[size], weights[size] = state, weight
