/* kernel(extent, ...) launches from here, with no Python code, if the size has been tuned and each
 * argument is valid and of a type that has been seen before. The functions that read it return
 * false otherwise, and Kernel._call then does the whole job, or says what is wrong. */
#include "launch.h"

#include "call.h"
#include "marks.h"

#include <float.h>

enum { MAX_ARGUMENTS = 64, MAX_ZEROED = 8 };

/* The fields of a Reader of _frameworks.py. Each is a function, but the last three may be None. */
enum {
    ADDRESS,
    DEVICE,
    IS_CONTIGUOUS,
    BYTES,
    CURRENT_STREAM,
    STREAM_HANDLE,
    ALLOCATE,
    DTYPE,
    IS_CONJUGATE,
    IS_NEGATIVE,
    NOTE_WRITE
};

enum { KIND_BOOL = 100 }; /* as in _scalars.py */

/* By type: a Reader for an array, or `int` or `float` for a number of another library. */
static PyObject *readers;

typedef union value {
    uint64_t integer; /* narrower ones are its first bytes, as CUDA's hosts are little-endian */
    float single;
    double real;
    void *pointer;
} value;

typedef struct launch {
    gridtune_call call;
    PyObject *reader; /* of the first array */
    void *args[MAX_ARGUMENTS];
    value values[MAX_ARGUMENTS];
    gridtune_buffer zeroed[MAX_ZEROED];
} launch;

bool add_readers(PyObject *module)
{
    readers = PyDict_New();
    return PyModule_AddObjectRef(module, "readers", readers) == 0;
}

static bool read_unsigned(PyObject *number, uint64_t *result)
{
    *result = PyLong_AsUnsignedLong(number);
    return *result != UINT64_MAX || !PyErr_Occurred();
}

static bool read_signed(PyObject *number, int64_t *result)
{
    *result = PyLong_AsLong(number);
    return *result != -1 || !PyErr_Occurred();
}

/* Takes over the reference to `number`, which is NULL after a failure. */
static bool take_unsigned(PyObject *number, uint64_t *result)
{
    bool ok = number && read_unsigned(number, result);
    Py_XDECREF(number);
    return ok;
}

static PyObject *ask(PyObject *reader, Py_ssize_t field, PyObject *subject)
{
    PyObject *function = PyTuple_GetItem(reader, field);
    return function && subject ? PyObject_CallFunctionObjArgs(function, subject, NULL) : NULL;
}

static bool pack_real(double real, const gridtune_argument *argument, value *packed)
{
    if (argument->kind != GRIDTUNE_ARGUMENT_FLOAT && argument->kind != GRIDTUNE_ARGUMENT_UNKNOWN)
        return false;
    if (argument->size == sizeof(double)) {
        packed->real = real;
        return true;
    }
    packed->single = (float)real;
    return argument->size == sizeof(float) && !(fabs(real) > FLT_MAX && isfinite(real));
}

static bool pack_integer(int64_t integer, const gridtune_argument *argument, value *packed)
{
    if (argument->kind == GRIDTUNE_ARGUMENT_FLOAT)
        return pack_real((double)integer, argument, packed);
    size_t size = argument->size;
    if (size > sizeof *packed || (size & (size - 1)))
        return false;
    packed->integer = (uint64_t)integer;
    int64_t above = integer >> (8 * size - 1); /* the top bit that is kept, and all beyond */
    bool fits_signed = above == 0 || above == -1, fits_unsigned = above == 0 || above == 1;
    if ((int)argument->kind == KIND_BOOL)
        return integer == 0 || integer == 1;
    if (argument->kind == GRIDTUNE_ARGUMENT_UNKNOWN)
        return fits_signed || fits_unsigned;
    return (argument->kind == GRIDTUNE_ARGUMENT_SIGNED && fits_signed) ||
           (argument->kind == GRIDTUNE_ARGUMENT_UNSIGNED && fits_unsigned);
}

static bool pack_number(PyObject *number, const gridtune_argument *argument, value *packed)
{
    int64_t integer;
    if (PyFloat_CheckExact(number))
        return pack_real(PyFloat_AsDouble(number), argument, packed);
    return read_signed(number, &integer) && pack_integer(integer, argument, packed);
}

static bool may_be_pointer(const gridtune_argument *argument)
{
    return argument->size == sizeof(void *) && (argument->kind == GRIDTUNE_ARGUMENT_POINTER ||
                                                argument->kind == GRIDTUNE_ARGUMENT_UNKNOWN);
}

static PyObject *current_stream(PyObject *reader, int device)
{
    if (reader == Py_None)
        return PyLong_FromLong(0);
    PyObject *ordinal = PyLong_FromLong(device);
    PyObject *stream = ask(reader, CURRENT_STREAM, ordinal);
    PyObject *number = ask(reader, STREAM_HANDLE, stream);
    Py_XDECREF(ordinal);
    Py_XDECREF(stream);
    return number;
}

/* Two frameworks' arrays may be in use on two streams. */
static bool share_a_stream(PyObject *reader, PyObject *other, int device)
{
    uint64_t one, two;
    return reader == other || (take_unsigned(current_stream(reader, device), &one) &&
                               take_unsigned(current_stream(other, device), &two) && one == two);
}

/* Whether Kernel._pack has found this type or dtype to suit the argument. */
static bool is_accepted(const handle *self, size_t index, PyObject *type)
{
    PyObject *types = PyList_GetItem(self->accepted, (Py_ssize_t)index);
    return types && type && PySet_Contains(types, type) == 1;
}

static bool has_accepted_dtype(const handle *self, size_t index, PyObject *reader,
                               const marked *mark)
{
    PyObject *dtype =
        mark->dtype == Py_None ? ask(reader, DTYPE, mark->array) : Py_NewRef(mark->dtype);
    bool is_found = is_accepted(self, index, dtype);
    Py_XDECREF(dtype);
    return is_found;
}

/* Calls a function that the reader may lack. True if that gives neither True nor an exception. */
static bool passes(PyObject *reader, Py_ssize_t field, PyObject *array)
{
    if (PyTuple_GetItem(reader, field) == Py_None)
        return true;
    PyObject *answer = ask(reader, field, array);
    bool ok = answer && answer != Py_True;
    Py_XDECREF(answer);
    return ok;
}

/* A launch needs only the buffers that it must clear. */
static bool pack_array(const handle *self, launch *made, PyObject *reader, const marked *mark,
                       value *packed)
{
    uint64_t device, is_contiguous, bytes;
    bool is_zeroed = mark->role == GRIDTUNE_ZEROED;
    if (!take_unsigned(ask(reader, DEVICE, mark->array), &device) ||
        device != (uint64_t)self->device ||
        !take_unsigned(ask(reader, IS_CONTIGUOUS, mark->array), &is_contiguous) ||
        !(is_contiguous || (mark->is_strided && !is_zeroed)) ||
        !take_unsigned(ask(reader, ADDRESS, mark->array), &packed->integer) ||
        !passes(reader, IS_CONJUGATE, mark->array) || !passes(reader, IS_NEGATIVE, mark->array))
        return false;
    if (!made->reader)
        made->reader = reader;
    if (!share_a_stream(made->reader, reader, self->device) ||
        (mark->role && !passes(reader, NOTE_WRITE, mark->array)))
        return false;
    if (!is_zeroed)
        return true;
    if (made->call.buffer_count == MAX_ZEROED ||
        !take_unsigned(ask(reader, BYTES, mark->array), &bytes))
        return false;
    made->zeroed[made->call.buffer_count++] = gridtune_zeroed(packed->pointer, bytes, GRIDTUNE_U8);
    return true;
}

static bool pack(const handle *self, launch *made, size_t index, PyObject *given)
{
    const gridtune_argument *argument = &self->arguments[index];
    value *packed = made->args[index] = &made->values[index];
    packed->integer = 0;
    bool is_typed = argument->kind != GRIDTUNE_ARGUMENT_UNKNOWN;
    if (PyLong_CheckExact(given) || PyFloat_CheckExact(given))
        return is_typed && pack_number(given, argument, packed);
    if (given == Py_None)
        return may_be_pointer(argument);
    if (PyBytes_CheckExact(given)) {
        made->args[index] = PyBytes_AsString(given);
        return (size_t)PyBytes_Size(given) == argument->size;
    }
    marked plain = {.array = given, .dtype = Py_None};
    const marked *mark = Py_IS_TYPE(given, marked_type) ? (marked *)given : &plain;
    PyObject *reader = PyDict_GetItemWithError(readers, (PyObject *)Py_TYPE(mark->array));
    if (reader && PyTuple_Check(reader))
        return has_accepted_dtype(self, index, reader, mark) && may_be_pointer(argument) &&
               pack_array(self, made, reader, mark, packed);
    if (!reader || mark != &plain ||
        !(is_typed || is_accepted(self, index, (PyObject *)Py_TYPE(given))))
        return false;
    PyObject *number = PyObject_CallFunctionObjArgs(reader, given, NULL);
    bool ok = number && pack_number(number, argument, packed);
    Py_XDECREF(number);
    return ok;
}

static bool read_extent(PyObject *extent, gridtune_call *call)
{
    if (!PyTuple_Check(extent))
        return read_unsigned(extent, &call->extent[0]);
    Py_ssize_t count = PyTuple_Size(extent);
    bool ok = count >= 1 && count <= 3;
    for (Py_ssize_t i = 0; ok && i < count; i++)
        ok = read_unsigned(PyTuple_GetItem(extent, i), &call->extent[i]);
    return ok;
}

static bool read_keys(PyObject *keys, gridtune_call *call)
{
    Py_ssize_t count = PyTuple_Size(keys);
    bool ok = count >= 0 && count <= GRIDTUNE_MAX_KEYS;
    for (Py_ssize_t i = 0; ok && i < count; i++)
        ok = read_signed(PyTuple_GetItem(keys, i), &call->keys[i]);
    return ok;
}

static PyObject *handle_of_stream(PyObject *stream)
{
    if (PyLong_Check(stream))
        return Py_NewRef(stream);
    PyObject *pair = PyObject_CallMethod(stream, "__cuda_stream__", NULL);
    PyObject *number = pair ? PySequence_GetItem(pair, 1) : NULL;
    Py_XDECREF(pair);
    return number;
}

static bool read_keywords(PyObject *keywords, gridtune_call *call, PyObject **stream)
{
    PyObject *name, *given;
    bool ok = true;
    for (Py_ssize_t at = 0; ok && keywords && PyDict_Next(keywords, &at, &name, &given);) {
        if (PyUnicode_CompareWithASCIIString(name, "stream") == 0)
            *stream = given;
        else if (PyUnicode_CompareWithASCIIString(name, "keys") == 0)
            ok = read_keys(given, call);
        else
            ok = PyUnicode_CompareWithASCIIString(name, "shared_bytes") == 0 &&
                 read_unsigned(given, &call->shared_bytes) && call->shared_bytes <= INT_MAX;
    }
    return ok;
}

static bool is_tuned(const handle *self, const gridtune_call *call)
{
    PyObject *bucket = bucket_of(call);
    bool is_found = bucket && PySet_Contains(self->tuned, bucket) == 1;
    Py_XDECREF(bucket);
    return is_found;
}

static bool read_launch(const handle *self, PyObject *args, PyObject *keywords, launch *made)
{
    made->call = empty_call(self);
    made->call.args = made->args;
    made->call.buffers = made->zeroed;
    made->reader = NULL;
    PyObject *stream = Py_None;
    size_t count = self->argument_count;
    bool ok = count <= MAX_ARGUMENTS && (size_t)PyTuple_Size(args) == 1 + count &&
              read_extent(PyTuple_GetItem(args, 0), &made->call) &&
              read_keywords(keywords, &made->call, &stream) && is_tuned(self, &made->call);
    for (size_t i = 0; ok && i < count; i++)
        ok = pack(self, made, i, PyTuple_GetItem(args, (Py_ssize_t)i + 1));
    if (!ok)
        return false;
    value number = {0};
    PyObject *reader = made->reader ? made->reader : self->reader;
    ok = take_unsigned(stream == Py_None ? current_stream(reader, self->device)
                                         : handle_of_stream(stream),
                       &number.integer);
    made->call.stream = number.pointer;
    return ok;
}

/* A launch waits if the stream's queue is full, and a callback in that queue may need the GIL. */
static PyObject *launch_call(const handle *self, const gridtune_call *call)
{
    gridtune_status status;
    WITHOUT_GIL(status, gridtune_launch(self->kernel, call));
    return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *call_in_python(PyObject *object, PyObject *args, PyObject *keywords)
{
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
        return NULL;
    PyErr_Clear();
    PyObject *method = PyObject_GetAttrString(object, "_call");
    PyObject *result = method ? PyObject_Call(method, args, keywords) : NULL;
    Py_XDECREF(method);
    return result;
}

PyObject *handle_call(PyObject *object, PyObject *args, PyObject *keywords)
{
    handle *self = (handle *)object;
    if (!begin_use(self))
        return NULL;
    launch made;
    PyObject *result = read_launch(self, args, keywords, &made)
                           ? launch_call(self, &made.call)
                           : call_in_python(object, args, keywords);
    end_use(self);
    return result;
}

PyObject *handle_launch(handle *self, PyObject *fields)
{
    gridtune_call call;
    if (!open_call(self, fields, &call))
        return NULL;
    PyObject *result = launch_call(self, &call);
    close_call(self, &call);
    return result;
}

PyObject *handle_bucket(handle *self, PyObject *fields)
{
    gridtune_call call;
    if (!open_call(self, fields, &call))
        return NULL;
    PyObject *bucket = bucket_of(&call);
    close_call(self, &call);
    return bucket;
}

PyObject *handle_lookup(handle *self, PyObject *fields)
{
    gridtune_call call;
    if (!open_call(self, fields, &call))
        return NULL;
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    char text[GRIDTUNE_MAX_CONFIG_TEXT];
    gridtune_status status = gridtune_lookup(self->kernel, &call, &plan);
    if (status == GRIDTUNE_OK)
        status = gridtune_config_to_text(self->kernel, plan.config, text, sizeof text);
    PyObject *result = NULL;
    if (succeeded(status))
        result = Py_BuildValue("ss(III)(III)k", text, gridtune_origin_name(plan.origin),
                               plan.grid.x, plan.grid.y, plan.grid.z, plan.block.x, plan.block.y,
                               plan.block.z, plan.shared_bytes);
    close_call(self, &call);
    return result;
}
