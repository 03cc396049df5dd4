/* Launching, and asking what would be launched. _native.pyi describes the methods. */
#ifndef GT_PYTHON_LAUNCH_H
#define GT_PYTHON_LAUNCH_H

#include "handle.h"

/* Adds `readers`. */
bool add_readers(PyObject *module);

PyObject *handle_call(PyObject *object, PyObject *args, PyObject *keywords);
PyObject *handle_launch(handle *self, PyObject *fields);
PyObject *handle_lookup(handle *self, PyObject *fields);
PyObject *handle_bucket(handle *self, PyObject *fields);

#endif
