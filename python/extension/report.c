#include "report.h"

#include <stdatomic.h>

typedef struct message {
    struct message *next;
    gridtune_log_level level;
    char text[];
} message;

static _Atomic(message *) kept; /* the newest first */

void keep_log(void *user, gridtune_log_level level, const char *text)
{
    (void)user;
    size_t size = strlen(text) + 1;
    message *added = malloc(sizeof *added + size);
    if (!added)
        return;
    added->level = level;
    memcpy(added->text, text, size);
    added->next = kept;
    while (!atomic_compare_exchange_weak(&kept, &added->next, added))
        continue;
}

PyObject *decode(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

/* Calls a function of _report.py. */
static bool report(const char *function, int number, PyObject *text)
{
    PyObject *module = text ? PyImport_ImportModule("gridtune._report") : NULL;
    PyObject *result = module ? PyObject_CallMethod(module, function, "iO", number, text) : NULL;
    Py_XDECREF(module);
    Py_XDECREF(result);
    return result != NULL;
}

bool pass_on_log(void)
{
    if (!kept)
        return true;
    message *oldest = NULL, *next;
    for (message *each = atomic_exchange(&kept, NULL); each; each = next) {
        next = each->next;
        each->next = oldest;
        oldest = each;
    }
    bool ok = true;
    for (message *each = oldest; each; each = next) {
        PyObject *text = ok ? decode(each->text) : NULL;
        ok = report("log", (int)each->level, text);
        Py_XDECREF(text);
        next = each->next;
        free(each);
    }
    return ok;
}

bool succeeded(gridtune_status status)
{
    if (status == GRIDTUNE_OK)
        return pass_on_log();
    PyObject *cause = decode(gridtune_last_error());
    if (cause && pass_on_log())
        report("fail", (int)status, cause);
    Py_XDECREF(cause);
    return false;
}
