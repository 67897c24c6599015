cdef char* lease(list owner, Py_ssize_t size) except NULL
