/* gridtune._native. The package's Python code checks what it passes here. */
#include "launch.h"
#include "marks.h"
#include "tune.h"

#include <structmember.h>

static void close_tuner(PyObject *capsule)
{
    gridtune_close(PyCapsule_GetPointer(capsule, TUNER_CAPSULE));
}

static PyObject *open_tuner(PyObject *module, PyObject *args)
{
    (void)module;
    gridtune_options options = GRIDTUNE_OPTIONS_INIT;
    options.log = keep_log;
    options.allocator.allocate = borrow;
    gridtune *tuner = NULL;
    if (!PyArg_ParseTuple(args, "iiidkzzzppp", &options.log_level, &options.mode, &options.effort,
                          &options.budget_ms, &options.seed, &options.cache, &options.shipped_cache,
                          &options.tag, &options.strict, &options.require_cache, &options.audit))
        return NULL;
    PyObject *capsule = NULL;
    if (succeeded(gridtune_open(&options, &tuner)))
        capsule = PyCapsule_New(tuner, TUNER_CAPSULE, close_tuner);
    if (!capsule)
        gridtune_close(tuner);
    return capsule;
}

static PyObject *status_name(PyObject *module, PyObject *args)
{
    (void)module;
    int status;
    if (!PyArg_ParseTuple(args, "i", &status))
        return NULL;
    return PyUnicode_FromString(gridtune_status_name((gridtune_status)status));
}

static bool add_handle(PyObject *module)
{
    static PyMethodDef methods[] = {{"_register", AS_METHOD(handle_register), METH_VARARGS, NULL},
                                    {"_set_kind", AS_METHOD(handle_set_kind), METH_VARARGS, NULL},
                                    {"_release", AS_METHOD(handle_release), METH_NOARGS, NULL},
                                    {"_pin", AS_METHOD(handle_pin), METH_VARARGS, NULL},
                                    {"_tune", AS_METHOD(handle_tune), METH_VARARGS, NULL},
                                    {"_launch", AS_METHOD(handle_launch), METH_O, NULL},
                                    {"_lookup", AS_METHOD(handle_lookup), METH_O, NULL},
                                    {"_bucket", AS_METHOD(handle_bucket), METH_O, NULL},
                                    {0}};
    static PyMemberDef members[] = {
        {"device", T_INT, offsetof(handle, device), READONLY, "The ordinal of the kernel's GPU."},
        {"_tuned", T_OBJECT_EX, offsetof(handle, tuned), READONLY, NULL},
        {"_accepted", T_OBJECT_EX, offsetof(handle, accepted), READONLY, NULL},
        {0}};
    PyType_Slot slots[] = {SLOT(Py_tp_call, handle_call),
                           SLOT(Py_tp_dealloc, handle_free),
                           {Py_tp_methods, methods},
                           {Py_tp_members, members},
                           {0}};
    PyType_Spec spec = {"gridtune._native.Handle", sizeof(handle), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    PyObject *type = PyType_FromSpec(&spec);
    bool ok = PyModule_AddObjectRef(module, "Handle", type) == 0;
    Py_XDECREF(type);
    return ok;
}

PyMODINIT_FUNC PyInit__native(void) /* NOLINT(bugprone-reserved-identifier): Python names it. */
{
    static PyMethodDef functions[] = {{"open_tuner", open_tuner, METH_VARARGS, NULL},
                                      {"status_name", status_name, METH_VARARGS, NULL},
                                      {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "gridtune._native",
                                     .m_size = -1, .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && !(add_handle(module) && add_marks(module) && add_readers(module) &&
                    PyModule_AddStringConstant(module, "version", gridtune_version()) == 0))
        Py_CLEAR(module);
    return module;
}
