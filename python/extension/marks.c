#include "marks.h"

#include <structmember.h>

PyTypeObject *marked_type;

/* Marks can be nested, as in out(strided(x)). */
static marked *mark(PyObject *array)
{
    marked *self = PyObject_New(marked, marked_type);
    if (!self)
        return NULL;
    marked plain = {.array = array, .dtype = Py_None};
    const marked *inner = Py_IS_TYPE(array, marked_type) ? (marked *)array : &plain;
    self->array = Py_NewRef(inner->array);
    self->dtype = Py_NewRef(inner->dtype);
    self->tolerance = inner->tolerance;
    self->role = inner->role;
    self->is_strided = inner->is_strided;
    return self;
}

static PyObject *mark_role(gridtune_role role, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"", "tolerance", "dtype", NULL};
    PyObject *array, *dtype = Py_None;
    double tolerance = 0;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|$dO", names, &array, &tolerance, &dtype))
        return NULL;
    marked *self = mark(array);
    if (self) {
        Py_DECREF(self->dtype);
        self->dtype = Py_NewRef(dtype);
        self->tolerance = tolerance;
        self->role = (int)role;
    }
    return (PyObject *)self;
}

#define DEFINE_MARK(name, role)                                                                    \
    static PyObject *name(PyObject *module, PyObject *args, PyObject *keywords)                    \
    {                                                                                              \
        (void)module;                                                                              \
        return mark_role(role, args, keywords);                                                    \
    }
DEFINE_MARK(out, GRIDTUNE_OUT)
DEFINE_MARK(inout, GRIDTUNE_INOUT)
DEFINE_MARK(zeroed, GRIDTUNE_ZEROED)
DEFINE_MARK(scratch, GRIDTUNE_SCRATCH)

static PyObject *strided(PyObject *module, PyObject *array)
{
    (void)module;
    marked *self = mark(array);
    if (self)
        self->is_strided = true;
    return (PyObject *)self;
}

static void free_marked(PyObject *object)
{
    marked *self = (marked *)object;
    Py_DECREF(self->array);
    Py_DECREF(self->dtype);
    PyObject_Free(self);
    Py_DECREF(marked_type);
}

#define MARK(name, meaning)                                                                        \
    {                                                                                              \
#name, AS_METHOD(name), METH_VARARGS | METH_KEYWORDS,                                      \
            #name "(array, /, *, tolerance=0.0, dtype=None)\n--\n\n" meaning                       \
    }

bool add_marks(PyObject *module)
{
    static PyMethodDef functions[] = {
        MARK(out, "An array that the kernel writes and never reads."),
        MARK(inout, "An array that the kernel reads and writes."),
        MARK(zeroed, "An array that the kernel adds into. It is cleared before every launch."),
        MARK(scratch, "An array whose contents do not matter, before or after."),
        {"strided", strided, METH_O,
         "strided(array, /)\n--\n\nA view that need not be contiguous: the kernel knows its "
         "strides."},
        {0}};
    static PyMemberDef members[] = {
        {"array", T_OBJECT, offsetof(marked, array), READONLY, NULL},
        {"dtype", T_OBJECT, offsetof(marked, dtype), READONLY, NULL},
        {"tolerance", T_DOUBLE, offsetof(marked, tolerance), READONLY, NULL},
        {"role", T_INT, offsetof(marked, role), READONLY, NULL},
        {"is_strided", T_BOOL, offsetof(marked, is_strided), READONLY, NULL},
        {0}};
    PyType_Slot slots[] = {SLOT(Py_tp_dealloc, free_marked), {Py_tp_members, members}, {0}};
    PyType_Spec spec = {"gridtune.Marked", sizeof(marked), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    marked_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return marked_type && PyModule_AddType(module, marked_type) == 0 &&
           PyModule_AddFunctions(module, functions) == 0;
}
