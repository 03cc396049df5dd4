/* The base class of gridtune.Kernel: a registered kernel, and the calls that are made on it. */
#ifndef GT_PYTHON_HANDLE_H
#define GT_PYTHON_HANDLE_H

#include "report.h"

#define TUNER_CAPSULE "gridtune.tuner"

typedef struct handle {
    PyObject head;
    gridtune_kernel *kernel;
    PyObject *tuner; /* a capsule, which closes it */
    gridtune_argument *arguments;
    size_t argument_count;
    int device;
    int is_cooperative;

    /* Calls run without the GIL, so a release waits for the last of them to return. */
    unsigned users;
    bool is_open;

    PyObject *tuned;    /* the set of bucket_of each call that needs no tune */
    PyObject *accepted; /* a list with a set for each argument: see launch.c */
    PyObject *reader;   /* that of the kernel's own framework, or None: see launch.c */
} handle;

/* False, with an exception, if the kernel was released. Otherwise end_use must follow. */
bool begin_use(handle *self);
void end_use(handle *self);

/* Methods; _native.pyi describes them. */
PyObject *handle_register(handle *self, PyObject *args);
PyObject *handle_set_kind(handle *self, PyObject *args);
PyObject *handle_release(handle *self, PyObject *unused);
PyObject *handle_pin(handle *self, PyObject *args);
void handle_free(PyObject *object);

#endif
