#include "handle.h"

static void release_if_unused(handle *self)
{
    gridtune_kernel *kernel = self->kernel;
    if (self->is_open || self->users || !kernel)
        return;
    self->kernel = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    gridtune_release(kernel);
    PyEval_RestoreThread(thread);
    Py_CLEAR(self->tuner);
}

bool begin_use(handle *self)
{
    if (!self->is_open) {
        PyErr_SetString(PyExc_ValueError, "the kernel has been released");
        return false;
    }
    self->users++;
    return true;
}

void end_use(handle *self)
{
    self->users--;
    release_if_unused(self);
}

PyObject *handle_release(handle *self, PyObject *unused)
{
    (void)unused;
    self->is_open = false;
    release_if_unused(self);
    Py_RETURN_NONE;
}

void handle_free(PyObject *object)
{
    handle *self = (handle *)object;
    PyTypeObject *type = Py_TYPE(object);
    self->is_open = false;
    release_if_unused(self);
    Py_XDECREF(self->tuner);
    Py_XDECREF(self->tuned);
    Py_XDECREF(self->accepted);
    Py_XDECREF(self->reader);
    PyMem_Free(self->arguments);
    (__extension__(freefunc) PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}

PyObject *handle_pin(handle *self, PyObject *args)
{
    const char *text;
    if (!PyArg_ParseTuple(args, "z", &text) || !begin_use(self))
        return NULL;
    gridtune_config config;
    gridtune_status status = GRIDTUNE_OK;
    if (text)
        WITHOUT_GIL(status, gridtune_config_from_text(self->kernel, text, &config));
    if (status == GRIDTUNE_OK)
        WITHOUT_GIL(status, gridtune_pin(self->kernel, text ? &config : NULL));
    bool ok = succeeded(status) && PySet_Clear(self->tuned) == 0;
    end_use(self);
    return ok ? Py_NewRef(Py_None) : NULL;
}

/* ---- Registering ---- */

/* The strings of a tuple. They last as long as it does. With none, `items` is NULL. */
typedef struct strings {
    const char **items;
    size_t count;
} strings;

static int read_strings(PyObject *tuple, strings *list)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count <= 0)
        return count == 0;
    list->count = (size_t)count;
    list->items = PyMem_Calloc(list->count, sizeof *list->items);
    if (!list->items)
        return PyErr_NoMemory() != NULL;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "s", &list->items[i]))
            return false;
    return true;
}

static gridtune_status register_source(gridtune *tuner, const gridtune_kernel_desc *desc,
                                       gridtune_source *source, const strings *headers,
                                       gridtune_kernel **kernel)
{
    _Static_assert(sizeof(gridtune_header) == 2 * sizeof(char *), "a name and a text");
    source->headers = (const gridtune_header *)headers->items;
    source->header_count = headers->count / 2;
    return gridtune_register_source(tuner, desc, source, kernel);
}

static bool compile(handle *self, gridtune *tuner, const gridtune_kernel_desc *desc,
                    PyObject *fields)
{
    gridtune_source source = GRIDTUNE_SOURCE_INIT;
    strings parameters = {0}, constraints = {0}, headers = {0}, options = {0};
    const char **block = source.block, **items = source.items_per_thread;
    bool ok = PyArg_ParseTuple(
        fields, "ssO&O&z(zzz)(zzz)zO&O&", &source.text, &source.function, read_strings, &parameters,
        read_strings, &constraints, &source.baseline, &block[0], &block[1], &block[2], &items[0],
        &items[1], &items[2], &source.shared_bytes, read_strings, &headers, read_strings, &options);
    if (ok) {
        source.parameters = parameters.items;
        source.parameter_count = parameters.count;
        source.constraints = constraints.items;
        source.constraint_count = constraints.count;
        source.options = options.items;
        source.option_count = options.count;
        gridtune_status status;
        WITHOUT_GIL(status, register_source(tuner, desc, &source, &headers, &self->kernel));
        ok = succeeded(status);
    }
    PyMem_Free(parameters.items);
    PyMem_Free(constraints.items);
    PyMem_Free(headers.items);
    PyMem_Free(options.items);
    return ok;
}

/* The frameworks leave no error pending: they raise it. */
static bool wrap(handle *self, gridtune *tuner, gridtune_kernel_desc *desc, PyObject *function)
{
    desc->function.kernel = PyLong_AsVoidPtr(function);
    if (PyErr_Occurred())
        return false;
    gridtune_status status;
    WITHOUT_GIL(status, gridtune_register(tuner, desc, &self->kernel));
    return succeeded(status);
}

static PyObject *new_sets(size_t count)
{
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *set = PySet_New(NULL);
        if (!set || PyList_SetItem(list, (Py_ssize_t)i, set) != 0)
            Py_CLEAR(list);
    }
    return list;
}

/* Gives a list of (size, kind). */
static PyObject *read_arguments(handle *self)
{
    size_t count;
    if (!succeeded(gridtune_arguments(self->kernel, NULL, 0, &count)))
        return NULL;
    self->arguments = PyMem_Calloc(count, sizeof *self->arguments);
    if (!self->arguments)
        return PyErr_NoMemory();
    for (size_t i = 0; i < count; i++)
        self->arguments[i].struct_size = sizeof self->arguments[i];
    if (!succeeded(gridtune_arguments(self->kernel, self->arguments, count, &self->argument_count)))
        return NULL;
    if (!(self->accepted = new_sets(count)))
        return NULL;
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        const gridtune_argument *argument = &self->arguments[i];
        PyObject *pair = Py_BuildValue("ni", (Py_ssize_t)argument->size, (int)argument->kind);
        if (!pair || PyList_SetItem(list, (Py_ssize_t)i, pair) != 0)
            Py_CLEAR(list);
    }
    return list;
}

PyObject *handle_set_kind(handle *self, PyObject *args)
{
    Py_ssize_t index;
    int kind;
    if (!PyArg_ParseTuple(args, "ni", &index, &kind))
        return NULL;
    if ((size_t)index >= self->argument_count)
        return PyErr_Format(PyExc_IndexError, "there is no argument %zd", index);
    self->arguments[index].kind = (gridtune_argument_kind)kind;
    Py_RETURN_NONE;
}

PyObject *handle_register(handle *self, PyObject *args)
{
    gridtune_kernel_desc desc = GRIDTUNE_KERNEL_DESC_INIT;
    PyObject *capsule, *code, *reader;
    unsigned *block = desc.baseline.block, *items = desc.items_per_thread;
    const char *blocks;
    Py_ssize_t blocks_size;
    if (self->tuned)
        return PyErr_Format(PyExc_ValueError, "the kernel has been registered already");
    if (!PyArg_ParseTuple(
            args, "OOOpszzII(III)(III)InnkkIIIy#", &capsule, &code, &reader, &self->is_cooperative,
            &desc.name, &desc.version, &desc.tag, &desc.flags, &desc.dimensions, &block[0],
            &block[1], &block[2], &items[0], &items[1], &items[2], &desc.threads_per_item,
            &desc.shared_fixed, &desc.shared_per_thread, &desc.size_multiple, &desc.max_blocks,
            &desc.min_threads, &desc.max_threads, &desc.thread_step, &blocks, &blocks_size))
        return NULL;
    if (blocks_size && desc.dimensions) {
        desc.blocks = (const unsigned *)blocks;
        desc.block_count = (size_t)blocks_size / sizeof *desc.blocks / desc.dimensions;
    }
    gridtune *tuner = PyCapsule_GetPointer(capsule, TUNER_CAPSULE);
    if (!tuner || !(self->tuned = PySet_New(NULL)))
        return NULL;
    self->tuner = Py_NewRef(capsule);
    self->reader = Py_NewRef(reader);
    if (!(PyTuple_Check(code) ? compile(self, tuner, &desc, code) : wrap(self, tuner, &desc, code)))
        return NULL;
    self->device = gridtune_device(self->kernel);
    PyObject *arguments = read_arguments(self);
    self->is_open = arguments != NULL;
    return arguments;
}
