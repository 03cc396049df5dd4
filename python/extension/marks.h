/* out(x), inout(x) and the like: an array with what the kernel does to it. A program makes them at
 * every launch, so they are written in C. */
#ifndef GT_PYTHON_MARKS_H
#define GT_PYTHON_MARKS_H

#include "report.h"

typedef struct marked {
    PyObject head;
    PyObject *array;
    PyObject *dtype; /* None takes the array's */
    double tolerance;
    int role; /* a gridtune_role, or 0 if the kernel only reads it */
    char is_strided;
} marked;

extern PyTypeObject *marked_type;

/* Adds the type and the functions that make it. */
bool add_marks(PyObject *module);

#endif
