/* Turns the library's statuses into exceptions, and its log into `logging` records. */
#ifndef GT_PYTHON_REPORT_H
#define GT_PYTHON_REPORT_H

/* The stable ABI of Python 3.10, so that one wheel serves every later version. */
#define Py_LIMITED_API 0x030a0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <gridtune.h>
#include <stdbool.h>

/* A gridtune_log_fn. The library may hold its locks, and Python code could release a kernel and so
 * wait for them. Messages are therefore kept until pass_on_log. */
void keep_log(void *user, gridtune_log_level level, const char *message);

/* False, with an exception, if logging raised one. */
bool pass_on_log(void);

/* Passes on the log. False, with an exception, if that or the call failed. */
bool succeeded(gridtune_status status);

/* A compiler's log need not be UTF-8. */
PyObject *decode(const char *text);

/* Sets `status` to the result of a call into the library, which other threads need not wait for. */
#define WITHOUT_GIL(status, call)                                                                  \
    do {                                                                                           \
        PyThreadState *thread_ = PyEval_SaveThread();                                              \
        (status) = (call);                                                                         \
        PyEval_RestoreThread(thread_);                                                             \
    } while (0)

/* PyMethodDef holds functions of several types as one. */
#define AS_METHOD(function) ((PyCFunction)(void (*)(void))(function))
#define SLOT(name, function)                                                                       \
    {                                                                                              \
        name, __extension__(void *)(function)                                                      \
    }

#endif
