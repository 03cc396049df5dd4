#include "tune.h"

#include "call.h"

#include <time.h>

typedef struct tuning {
    PyThreadState *thread;
    PyObject *allocate; /* bytes -> address, or 0 */
    PyObject *trials;   /* a list of dicts */
    double next_poll;
    PyObject *type, *value, *traceback; /* the first exception of a callback */
} tuning;

static _Thread_local tuning *current;

/* False once a callback has raised an exception. Otherwise leave_python must follow. */
static bool enter_python(tuning *tune)
{
    if (tune->type)
        return false;
    PyEval_RestoreThread(tune->thread);
    return true;
}

static void leave_python(tuning *tune)
{
    PyErr_Fetch(&tune->type, &tune->value, &tune->traceback);
    tune->thread = PyEval_SaveThread();
}

void *borrow(void *user, size_t bytes, cudaStream_t stream)
{
    (void)user, (void)stream;
    tuning *tune = current;
    if (!tune || !enter_python(tune))
        return NULL;
    PyObject *address = PyObject_CallFunction(tune->allocate, "k", bytes);
    void *data = address ? PyLong_AsVoidPtr(address) : NULL;
    Py_XDECREF(address);
    leave_python(tune);
    return data;
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Runs Python's signal handlers. A busy thread keeps the GIL for milliseconds, so polls are spaced
 * to take a twentieth of the time at most. */
static int is_interrupted(void *user)
{
    tuning *tune = user;
    double start = seconds();
    if (start >= tune->next_poll && enter_python(tune)) {
        tune->next_poll = start + fmin(20 * (seconds() - start), 0.2);
        if (PyErr_CheckSignals() == 0)
            pass_on_log();
        leave_python(tune);
    }
    return tune->type != NULL;
}

static void add_trial(void *user, const gridtune_trial *trial)
{
    tuning *tune = user;
    if (!enter_python(tune))
        return;
    /* The collector could release a kernel, and this callback must not call the library. */
    bool was_collecting = PyGC_Disable();
    PyObject *record =
        Py_BuildValue("{sN ss sd sd sI sN sI sk sd sN}", "config", decode(trial->config), "outcome",
                      trial->outcome, "time_ms", trial->time_ms, "spread", trial->spread, "samples",
                      trial->samples, "compared", PyBool_FromLong(trial->compared), "registers",
                      trial->registers, "local_bytes", trial->local_bytes, "occupancy",
                      trial->occupancy, "reason", decode(trial->reason));
    if (record)
        PyList_Append(tune->trials, record);
    Py_XDECREF(record);
    if (was_collecting)
        PyGC_Enable();
    leave_python(tune);
}

static PyObject *describe(const handle *self, const gridtune_result *result, PyObject *trials)
{
    char text[GRIDTUNE_MAX_CONFIG_TEXT];
    if (!succeeded(gridtune_config_to_text(self->kernel, &result->config, text, sizeof text)))
        return NULL;
    return Py_BuildValue(
        "{ss ss sN sd sd sd sd sk sk sk sk sk sO sd sd}", "config", text, "outcome",
        gridtune_outcome_name(result->outcome), "verified", PyBool_FromLong(result->verified),
        "time_ms", result->time_ms, "spread", result->spread, "baseline_ms", result->baseline_ms,
        "elapsed_ms", result->elapsed_ms, "candidates", result->candidates, "tried", result->tried,
        "rejected", result->rejected, "launches", result->launches, "compiled", result->compiled,
        "trials", trials, "cold_ms", result->cold_ms, "cold_baseline_ms", result->cold_baseline_ms);
}

static PyObject *run_tune(const handle *self, const gridtune_call *call, tuning *tune,
                          gridtune_tune_options *options)
{
    gridtune_result result = GRIDTUNE_RESULT_INIT;
    options->result = &result;
    options->cancel = is_interrupted;
    options->trial = add_trial;
    options->user = tune;
    current = tune;
    tune->thread = PyEval_SaveThread();
    gridtune_status status = gridtune_tune(self->kernel, call, options);
    PyEval_RestoreThread(tune->thread);
    current = NULL;
    if (!tune->type)
        return succeeded(status) ? describe(self, &result, tune->trials) : NULL;
    PyErr_Restore(tune->type, tune->value, tune->traceback);
    return NULL;
}

PyObject *handle_tune(handle *self, PyObject *args)
{
    gridtune_tune_options options = GRIDTUNE_TUNE_OPTIONS_INIT;
    tuning tune = {0};
    PyObject *fields;
    gridtune_call call;
    /* It would wait for the tune that it interrupts. */
    if (current)
        return PyErr_Format(PyExc_RuntimeError, "a signal or log handler cannot start a tune");
    if (!PyArg_ParseTuple(args, "OidO", &fields, &options.effort, &options.budget_ms,
                          &tune.allocate) ||
        !open_call(self, fields, &call))
        return NULL;
    tune.trials = PyList_New(0);
    PyObject *result = tune.trials ? run_tune(self, &call, &tune, &options) : NULL;
    PyObject *bucket = result ? bucket_of(&call) : NULL;
    if (!bucket || PySet_Add(self->tuned, bucket) != 0)
        Py_CLEAR(result);
    Py_XDECREF(bucket);
    Py_XDECREF(tune.trials);
    close_call(self, &call);
    return result;
}
