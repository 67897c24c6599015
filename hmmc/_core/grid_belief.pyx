"""The Bayes filter's state, and its choice between the plain and the wide kernel.

No positive result of a step is below the least weight, times the least probability of a move, times the
least likelihood. While that bound is a normal double, the plain kernel has lost nothing and has met no
denormal. When it is not, the least weight is measured afresh; if the bound still fails, the step is done
again on a widened plane. A step never writes to its source, so a refused one changes nothing.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, M_LN2, NAN, exp, frexp, ldexp, log, log2

from hmmc._core.grid_block cimport BLOCK, VECTORS, pick
from hmmc._core.grid_likelihood cimport ARRAY, LOG_ARRAY, Form, block_values
from hmmc._core.grid_plain cimport step_plain
from hmmc._core.grid_plane cimport PLAIN_LIMIT, PLAIN_TOTAL
from hmmc._core.grid_sweep cimport Step
from hmmc._core.grid_wide cimport step_wide
from hmmc._core.vector cimport choose, equal, hmax, hmin, hsum, splat, vec, vectors, vmax, vmin

cnp.import_array()


cdef enum:
    WIDE_COST = 4
    LOGS_COST = 2
    MAX_LOG_RANGE = 700  # so that no exponential underflows
    STEPS_BETWEEN_NARROWINGS = 32

cdef double MAX_LOG = 1e15  # in size; binary exponents are whole numbers only up to about here


cdef Summary range_of_logs(const Step* step, Py_ssize_t first_block, Py_ssize_t end_block) noexcept nogil:
    """The greatest as `exponent`, the `least` that is finite, and a `total` that is NaN if any is."""
    cdef double spare_block[BLOCK]
    cdef const vec* logs
    cdef vec top = splat(-INFINITY), least = splat(INFINITY), total = splat(0), high, low, part, x
    cdef Py_ssize_t block
    cdef int i
    for block in range(first_block, end_block):
        logs = vectors(block_values(&step.likelihood, LOG_ARRAY, block, spare_block))
        high, low, part = splat(-INFINITY), splat(INFINITY), splat(0)
        for i in range(VECTORS):
            x = pick(step.free[block], i, logs[i], splat(-INFINITY))
            high = vmax(high, x)
            low = vmin(low, choose(equal(x, splat(-INFINITY)), splat(INFINITY), x))
            part += x * x
        top, least, total = vmax(top, high), vmin(least, low), total + part
    return Summary(0 if hsum(total) >= 0 else NAN, hmax(top), hmin(least))


cdef Summary export_blocks(const Step* step, Py_ssize_t first_block, Py_ssize_t end_block) noexcept nogil:
    (<Plane>step.plane).write(step.target, step.likelihood.form == LOG_ARRAY, first_block, end_block)
    return Summary(0, 0, 0)


cdef class Belief:
    """Starts from `plane`, which it takes over."""

    def __cinit__(self, Sweep sweep, Plane plane, Plane previous=None, double log_likelihood=0, note=None):
        self.sweep, self.current, self.spare = sweep, plane, Plane(plane.n_cells)
        self.previous = Plane(plane.n_cells) if previous is None else previous
        self.log_mantissas, self.note = log_likelihood, note

    def __reduce__(self):
        return Belief, (self.sweep, self.current, self.previous, self.log_likelihood, self.note)

    @property
    def log_likelihood(self):
        return self.log_mantissas + self.exponents * M_LN2

    def step(self, Stencil stencil not None, Likelihood likelihood not None, bint observed=True, note=None):
        """Move, and weigh by the likelihood, which counts toward `log_likelihood` if it was `observed`."""
        # Two planes in turn are kindest to the cache, but a step that may be refused must spare both.
        cdef bint certain = likelihood.field.mild
        cdef Plane source = self.current, target = self.previous if certain else self.spare
        self.claim()
        try:
            if certain:
                target.total = 0  # marks it as spoilt, should Ctrl-C stop the step
            self.apply(stencil, likelihood, source, target)
        finally:
            self.busy = False
        if observed:
            self.add_evidence(source, target)
        if not certain:
            self.spare = self.previous
        self.previous, self.current, self.note = source, target, note
        self.n_steps += 1
        if target.wide and self.n_steps % STEPS_BETWEEN_NARROWINGS == 0:
            target.narrow_if_possible()

    def preview(self, Stencil stencil not None, Likelihood likelihood not None, Plane source not None,
                cnp.ndarray out):
        """Fill a contiguous array with the result of a step from `source`, without taking it."""
        self.claim()
        try:
            if source.total == 0:
                raise RuntimeError("the last step was interrupted, so the belief before it is not known")
            self.apply(stencil, likelihood, source, self.spare)
            self.write(self.spare, out, False)
        finally:
            self.busy = False

    def export(self, cnp.ndarray out, bint as_log):
        """`current.export` on several threads, for a belief that is not shared."""
        self.write(self.current, out, as_log)

    cdef int claim(self) except -1:
        if self.busy:
            raise RuntimeError("this filter is in the middle of a step: give each thread a copy of its own")
        self.busy = True
        return 0

    cdef int write(self, Plane plane, cnp.ndarray out, bint as_log) except -1:
        cdef Summary summary
        self.sweep.aim_at_all(0)
        self.sweep.step.plane, self.sweep.step.target = <void*>plane, <double*>cnp.PyArray_DATA(out)
        self.sweep.step.likelihood.form = LOG_ARRAY if as_log else ARRAY
        return self.sweep.run(export_blocks, WIDE_COST if as_log else LOGS_COST, &summary)

    cdef void add_evidence(self, Plane source, Plane target) noexcept:
        # Compensated, so that a million steps lose no digits.
        cdef int exponent
        cdef double mantissa = frexp(target.total / source.total * 0.75, &exponent) / 0.75
        cdef double term = log(mantissa) + self.log_shift - self.log_mantissas_error
        cdef double total = self.log_mantissas + term
        self.log_mantissas_error = (total - self.log_mantissas) - term
        self.log_mantissas = total
        self.exponents += target.total_exponent - (source.total_exponent + self.rescaling) + exponent

    cdef int apply(self, Stencil stencil, Likelihood likelihood, Plane source, Plane target) except -1:
        if not self.try_plain(stencil, likelihood, source, target):
            self.apply_wide(stencil, likelihood, source, target)
        return 0

    cdef int measure_logs(self, Summary* logs) except -1:
        cdef double terms_per_block = self.sweep.terms_per_block
        self.sweep.aim_at_all(0)
        self.sweep.run(range_of_logs, 1, logs)
        self.sweep.aim_at_all(terms_per_block)
        if logs.total != 0 or logs.exponent > MAX_LOG or logs.least < -MAX_LOG:
            wrong = NAN if logs.total != 0 else logs.exponent if logs.exponent > MAX_LOG else logs.least
            raise ValueError(
                f"log_likelihood must be -inf or within {MAX_LOG:g} of zero in every free cell, "
                f"but holds {wrong}"
            )
        return 0

    cdef int try_plain(self, Stencil stencil, Likelihood likelihood, Plane source, Plane target) except -1:
        """Whether the plain kernel gave a possible result, with nothing lost."""
        cdef Summary summary
        cdef Form form = likelihood.field.form
        cdef double least_likelihood = likelihood.least
        self.rescaling, self.log_shift = PLAIN_TOTAL - source.total_exponent, 0
        self.sweep.aim(stencil, likelihood, source, target)
        if form == LOG_ARRAY:
            self.measure_logs(&summary)
            if not summary.exponent - MAX_LOG_RANGE < summary.least < INFINITY:
                return False
            self.sweep.step.log_shift = self.log_shift = summary.exponent
            least_likelihood = exp(summary.least - summary.exponent)
        if source.wide or self.rescaling > PLAIN_LIMIT:
            return False
        self.sweep.step.keep = ldexp(1 - stencil.kidnapping, <int>self.rescaling)
        self.sweep.step.jump = ldexp(stencil.kidnapping, PLAIN_TOTAL) * source.total / self.sweep.n_free
        self.sweep.run(step_plain, LOGS_COST if form == LOG_ARRAY else 1, &summary)
        if form == ARRAY:
            least_likelihood = summary.least
        if not (least_likelihood > 0 and 0 < summary.total < 2.0**PLAIN_LIMIT):
            return False
        if not self.bound_least(stencil, least_likelihood, source, target):
            source.measure_least()
            if not self.bound_least(stencil, least_likelihood, source, target):
                return False
        target.wide = False
        target.set_total(summary.total, 0)
        return True

    cdef bint bound_least(self, Stencil stencil, double least_likelihood, Plane source,
                          Plane target) noexcept:
        """Bound the target's least weight, and say whether each product on the way was a normal double."""
        cdef double moved = source.log2_least + stencil.log2_least
        cdef double predicted = log2(self.sweep.step.jump) if stencil.kidnapping else moved + self.rescaling
        target.log2_least = predicted + log2(least_likelihood)
        return min(moved, predicted, target.log2_least) > -PLAIN_LIMIT

    cdef int apply_wide(self, Stencil stencil, Likelihood likelihood, Plane source, Plane target) except -1:
        cdef Summary summary
        cdef int exponent, extra
        if not source.wide:
            source.widen()
        target.reserve_exponents()
        self.sweep.aim(stencil, likelihood, source, target)
        self.sweep.step.keep, self.log_shift = 1 - stencil.kidnapping, 0
        self.sweep.step.keep_exponent = self.rescaling = -source.total_exponent
        cdef double jump = frexp(stencil.kidnapping, &exponent) * source.total / self.sweep.n_free
        self.sweep.step.jump = frexp(jump, &extra)
        self.sweep.step.jump_exponent = exponent + extra
        self.sweep.run(step_wide, WIDE_COST, &summary)
        if summary.least < 0:
            raise ValueError("the likelihood must be finite and not negative in every free cell")
        if not summary.total > 0:
            raise ValueError("the reading is impossible in every cell where the robot can be")
        target.wide = True
        target.set_total(summary.total, summary.exponent)
        return 0
