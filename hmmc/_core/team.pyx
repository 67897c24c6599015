"""Threads that share the parts of a job, quickly enough to share a single step of a recursion.

A caller leaves its errand in the mailboxes of idle helpers, and everyone takes parts by ticket. So the
caller alone completes the job if no helper comes, and then takes its errand back. Helpers watch their
mailboxes for a moment before they sleep: waking one takes longer than many a job. OpenMP does the
same, but hangs in a forked child.
"""

import atexit
import os
import threading

from hmmc._threads import thread_count

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs
from libc.stdint cimport intptr_t
from libc.time cimport CLOCKS_PER_SEC, clock

from hmmc._core.vector cimport restore_float_mode, take_ticket

cdef extern from "cpu.h" nogil:
    unsigned float_mode()

cdef extern from "waiting.h" nogil:
    intptr_t peek(const intptr_t* cell)
    bint swap_if(intptr_t* cell, intptr_t expected, intptr_t new)
    bint spin(int* turns)

cdef extern from "placing.h" nogil:
    intptr_t own_thread()
    void keep_away(intptr_t thread, int* avoided)

cdef extern from "pythread.h" nogil:
    ctypedef void* PyThread_type_lock
    PyThread_type_lock PyThread_allocate_lock()
    int PyThread_acquire_lock(PyThread_type_lock lock, int wait)
    int PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds, int interruptible)
    void PyThread_release_lock(PyThread_type_lock lock)
    unsigned long PyThread_start_new_thread(void (*function)(void*) noexcept nogil, void* argument)
    unsigned long PyThread_get_thread_ident()

cdef extern from "Python.h" nogil:
    int PyGILState_Ensure()
    void* PyEval_SaveThread()

cdef double POLL_SECONDS = 0.02
cdef long long NAP_MICROSECONDS = 50

cdef enum:  # what a mailbox holds, if not the address of an errand
    EMPTY = 0
    TAKEN = 1  # added to the address while the helper works on it
    ASLEEP = 2

ctypedef struct Errand:
    Job job
    void* context
    long long n_parts, next_part, next_seat
    unsigned float_mode
    const bint* stopped

ctypedef struct Helper:
    intptr_t mailbox
    PyThread_type_lock alarm  # held, except to wake the helper
    intptr_t thread  # 0 until it has started
    int avoided_core
    char apart[100]  # so that no two mailboxes share a cache line

cdef Helper helpers[MAX_THREADS]
cdef intptr_t n_helpers = 0
cdef PyThread_type_lock never_free = NULL
cdef int n_cores = os.cpu_count() or 1
cdef unsigned long main_thread = threading.main_thread().ident
cdef Py_ssize_t n_forks = 0  # between the import and this process
cdef unsigned plain_float_mode = float_mode()
cdef bint exiting = False


cdef inline bint do_part(Errand* errand, int seat) noexcept nogil:
    cdef long long part = take_ticket(&errand.next_part)
    if part >= errand.n_parts or errand.stopped[0]:
        return False
    errand.job(errand.context, part, seat)
    return True


cdef void serve(void* address) noexcept nogil:
    cdef Helper* helper = <Helper*>address
    cdef intptr_t mail
    cdef int turns = 0, seat
    cdef bint known_to_python = False
    swap_if(&helper.thread, 0, own_thread())
    while True:
        mail = peek(&helper.mailbox)
        if mail != EMPTY and swap_if(&helper.mailbox, mail, mail + TAKEN):
            if (<Errand*>mail).job == call and not known_to_python:
                # Keep a thread state. Making one takes a lock that a fork meanwhile would leave held.
                known_to_python = True
                PyGILState_Ensure()
                PyEval_SaveThread()
            restore_float_mode((<Errand*>mail).float_mode)
            seat, turns = take_ticket(&(<Errand*>mail).next_seat), 0
            while do_part(<Errand*>mail, seat):
                pass
            swap_if(&helper.mailbox, mail + TAKEN, EMPTY)
        elif not spin(&turns) and swap_if(&helper.mailbox, EMPTY, ASLEEP):
            PyThread_acquire_lock(helper.alarm, True)
            turns = 0


cdef PyThread_type_lock new_held_lock() except NULL:
    cdef PyThread_type_lock lock = PyThread_allocate_lock()
    if lock == NULL:
        raise MemoryError("there is no memory left for a thread")
    PyThread_acquire_lock(lock, True)
    return lock


cdef int hire(int n_threads) except -1:
    """Start helpers until enough are idle, or the cores are all spoken for, or the system refuses."""
    global never_free
    cdef intptr_t i, idle = 0, most = min(max(n_threads, n_cores), <int>MAX_THREADS) - 1
    if exiting:
        return 0
    if never_free == NULL:
        never_free = new_held_lock()
    for i in range(n_helpers):
        idle += peek(&helpers[i].mailbox) in (EMPTY, ASLEEP)
    for i in range(n_helpers, min(n_helpers + n_threads - 1 - idle, most)):
        if helpers[i].alarm == NULL:
            helpers[i].alarm = new_held_lock()
        helpers[i].mailbox, helpers[i].thread, helpers[i].avoided_core = EMPTY, 0, -1
        if PyThread_start_new_thread(serve, &helpers[i]) == <unsigned long>-1:
            break
        swap_if(&n_helpers, i, i + 1)
    return 0


def _forget_helpers():
    global n_helpers, never_free, main_thread, n_forks
    n_helpers, never_free, main_thread, n_forks = 0, NULL, PyThread_get_thread_ident(), n_forks + 1
    for i in range(MAX_THREADS):
        helpers[i].mailbox, helpers[i].alarm = EMPTY, NULL


@atexit.register
def _work_alone():
    """From now on Python ends any thread that asks for the GIL, and its caller would wait for ever."""
    global n_helpers, exiting
    n_helpers, exiting = 0, True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_helpers)


cdef void fork_and_join(
    Team team, Job job, void* context, Py_ssize_t n_parts, int n_threads, bint polls
) noexcept nogil:
    cdef Errand errand = Errand(job, context, n_parts, 0, 1, float_mode(), &team.stopped)
    cdef intptr_t mail = <intptr_t>&errand, i
    cdef Helper* called[MAX_THREADS]
    cdef int n_called = 0, turns = 0
    cdef bint asleep
    for i in range(peek(&n_helpers)):
        if n_called + 1 >= min(n_threads, n_parts):
            break
        asleep = not swap_if(&helpers[i].mailbox, EMPTY, mail)
        if asleep and not swap_if(&helpers[i].mailbox, ASLEEP, mail):
            continue
        keep_away(peek(&helpers[i].thread), &helpers[i].avoided_core)
        if asleep:
            PyThread_release_lock(helpers[i].alarm)
        called[n_called] = &helpers[i]
        n_called += 1
    while do_part(&errand, 0):
        if polls and n_parts > 2:
            team.poll()
    for i in range(n_called):
        swap_if(&called[i].mailbox, mail, EMPTY)
        while peek(&called[i].mailbox) == mail + TAKEN:
            if not spin(&turns):
                PyThread_acquire_lock_timed(never_free, NAP_MICROSECONDS, False)
                if polls:
                    team.poll()


@cython.final
@cython.no_gc
cdef class Team:
    """The threads of one call, and whether it has been interrupted."""

    cdef int threads_for(self, double nanoseconds) except -1:
        """How many threads so much work can use."""
        if nanoseconds < 2 * GRAIN:
            return 1
        if not self.size:
            self.size = thread_count(self.n_jobs)
        cdef int n_threads = <int>min(<double>self.size, nanoseconds / GRAIN)
        hire(n_threads)
        return n_threads

    cdef int run(self, Job job, void* context, Py_ssize_t n_parts, int n_threads) except -1:
        """Do a job without the GIL. If it has one part, that may `split` its own work among the threads."""
        cdef Py_ssize_t forks_before = n_forks
        self.n_within, self.polled_at = n_threads if n_parts == 1 else 1, -1
        with nogil:
            fork_and_join(self, job, context, n_parts, n_threads, True)
        self.n_within = 1
        if n_forks != forks_before and n_threads > 1:  # as a signal handler might
            self.stop(RuntimeError("the process forked within this call, and so lost its other threads"))
        if self.stopped:
            error, self.error, self.stopped = self.error, None, False
            raise error
        return 0

    cdef void split(self, Job job, void* context, Py_ssize_t n_parts) noexcept nogil:
        """Do a short job within a part of `run`'s. If the team is stopped, some of it may be left undone."""
        fork_and_join(self, job, context, n_parts, self.n_within, False)

    cdef void poll(self) noexcept nogil:
        """Look for Ctrl-C, unless that was done of late. It is for the caller's thread alone."""
        if PyThread_get_thread_ident() != main_thread:  # no other runs signal handlers
            return
        cdef double now = <double>clock() / CLOCKS_PER_SEC
        cdef unsigned mode = float_mode()
        if self.polled_at < 0:
            self.polled_at = now
        elif fabs(now - self.polled_at) > POLL_SECONDS and not self.stopped:
            self.polled_at = now
            restore_float_mode(plain_float_mode)  # a handler must not see denormals flushed
            with gil:
                try:
                    PyErr_CheckSignals()
                except BaseException as error:
                    self.stop(error)
            restore_float_mode(mode)

    cdef void stop(self, error) noexcept:
        if not self.stopped:
            self.error, self.stopped = error, True
            if self.on_stop is not None:
                self.on_stop()


cdef void call(void* context, Py_ssize_t _part, int _seat) noexcept with gil:
    team, work = <tuple>context
    try:
        work()
    except BaseException as error:
        (<Team>team).stop(error)


def share(work, int n_threads, stop=None):
    """Call `work` on up to `n_threads` threads, this one among them.

    `work` takes tasks from a common queue until none is left, so one call alone completes the job.
    If a thread raises, as on Ctrl-C, `stop` is called to make the others return early.
    """
    cdef Team team = Team()
    context, team.on_stop = (team, work), stop
    hire(n_threads)
    team.run(call, <void*>context, n_threads, n_threads)
