/* Tuning without the GIL, with callbacks that take it back. */
#ifndef GT_PYTHON_TUNE_H
#define GT_PYTHON_TUNE_H

#include "handle.h"

/* For gridtune_allocator: borrows from the pool of the tune that this thread is running. */
void *borrow(void *user, size_t bytes, cudaStream_t stream);

PyObject *handle_tune(handle *self, PyObject *args);

#endif
