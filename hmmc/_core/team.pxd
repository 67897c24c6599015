cimport cython

# Does one part of a job. Threads that work on a job at once have different seats; the caller's is 0.
ctypedef void (*Job)(void* context, Py_ssize_t part, int seat) noexcept nogil

cdef extern from *:
    """
    #define HMMC_GRAIN 1.5e4
    """
    const double GRAIN "HMMC_GRAIN"  # nanoseconds of work that repay calling on a thread

cdef enum:
    MAX_THREADS = 64


@cython.final
@cython.no_gc
cdef class Team:
    cdef object n_jobs
    cdef int size  # 0 until threads are first wanted
    cdef int n_within  # threads for `split`; 1 while `run` has them all at work
    cdef bint stopped
    cdef object error, on_stop
    cdef double polled_at

    cdef int threads_for(self, double nanoseconds) except -1
    cdef int run(self, Job job, void* context, Py_ssize_t n_parts, int n_threads) except -1
    cdef void split(self, Job job, void* context, Py_ssize_t n_parts) noexcept nogil
    cdef void poll(self) noexcept nogil
    cdef void stop(self, error) noexcept
