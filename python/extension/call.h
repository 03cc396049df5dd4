/* Makes a gridtune_call from Python's values. */
#ifndef GT_PYTHON_CALL_H
#define GT_PYTHON_CALL_H

#include "handle.h"

/* A call with the kernel's launch attributes and nothing else. */
gridtune_call empty_call(const handle *self);

/* Names the sizes that share a winner with the call's, as bytes. */
PyObject *bucket_of(const gridtune_call *call);

/* Begins a use of the kernel with a _Call that _kernel.py has checked. The call points into that.
 * If this returns true, close_call must follow. */
bool open_call(handle *self, PyObject *fields, gridtune_call *call);
void close_call(handle *self, gridtune_call *call);

#endif
