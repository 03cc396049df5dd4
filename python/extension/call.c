#include "call.h"

gridtune_call empty_call(const handle *self)
{
    static const cudaLaunchAttribute cooperative = {.id = cudaLaunchAttributeCooperative,
                                                    .val.cooperative = 1};
    gridtune_call call = gridtune_call_1d(1, NULL, NULL, 0, NULL);
    call.attributes = &cooperative;
    call.attribute_count = self->is_cooperative ? 1 : 0;
    return call;
}

/* There are two buckets an octave, so a size's two leading bits tell its bucket. */
PyObject *bucket_of(const gridtune_call *call)
{
    uint64_t words[3 + GRIDTUNE_MAX_KEYS];
    for (size_t i = 0; i < 3; i++) {
        int dropped = 62 - __builtin_clzll(call->extent[i] | 2);
        words[i] = call->extent[i] >> dropped << dropped;
    }
    memcpy(&words[3], call->keys, sizeof call->keys);
    return PyBytes_FromStringAndSize((const char *)words, sizeof words);
}

static int read_address(PyObject *number, void **address)
{
    *address = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

static bool read_values(PyObject *values, gridtune_call *call)
{
    Py_ssize_t count = PyTuple_Size(values);
    call->args = PyMem_Calloc((size_t)count, sizeof *call->args);
    if (!call->args)
        return PyErr_NoMemory() != NULL;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!(call->args[i] = PyBytes_AsString(PyTuple_GetItem(values, i))))
            return false;
    return true;
}

static bool read_buffers(PyObject *tuples, gridtune_call *call)
{
    call->buffer_count = (size_t)PyTuple_Size(tuples);
    gridtune_buffer *buffers = PyMem_Calloc(call->buffer_count, sizeof *buffers);
    if (!(call->buffers = buffers))
        return PyErr_NoMemory() != NULL;
    for (size_t i = 0; i < call->buffer_count; i++) {
        gridtune_buffer *buffer = &buffers[i];
        buffer->struct_size = sizeof *buffer;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuples, (Py_ssize_t)i), "O&kkniid", read_address,
                              &buffer->data, &buffer->count, &buffer->rows, &buffer->pitch,
                              &buffer->type, &buffer->role, &buffer->tolerance))
            return false;
    }
    return true;
}

bool open_call(handle *self, PyObject *fields, gridtune_call *call)
{
    if (!begin_use(self))
        return false;
    *call = empty_call(self);
    PyObject *values, *buffers;
    uint64_t *extent = call->extent;
    int64_t *keys = call->keys;
    if (PyArg_Parse(fields, "((kkk)(llll)nO&O!O!)", &extent[0], &extent[1], &extent[2], &keys[0],
                    &keys[1], &keys[2], &keys[3], &call->shared_bytes, read_address, &call->stream,
                    &PyTuple_Type, &values, &PyTuple_Type, &buffers) &&
        read_values(values, call) && read_buffers(buffers, call))
        return true;
    close_call(self, call);
    return false;
}

void close_call(handle *self, gridtune_call *call)
{
    PyMem_Free(call->args);
    PyMem_Free((void *)call->buffers);
    end_use(self);
}
