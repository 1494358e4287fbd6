/*
 * hywait._native: the library's calls on plain handles, without the GIL, and with errors as
 * exceptions. _native.pyi has the signatures.
 */
#include "tools/python/signals.h"

#include <hywait/cuda.h>
#include <hywait/hywait.h>

#include <math.h>
#include <stdbool.h>

#define LONGEST_TIMEOUT_S 1e9 /* Any longer would overflow a deadline, and so means for ever. */
/* Python's own message would count this module's arguments, and not the caller's. */
#define NOT_A_POLICY ";a policy must be a string"
#define PORT "hywait_port"
#define DRAIN_BATCH 64

/* A driver may block in any call, or run a Python callback on another thread and wait for it. */
#define WITHOUT_GIL(statement)                       \
    do {                                             \
        PyThreadState *thread = PyEval_SaveThread(); \
        statement;                                   \
        PyEval_RestoreThread(thread);                \
    } while (0)

static PyObject *raise_error;

/* Raises the thread's last error, and returns NULL. */
static PyObject *fail(int error)
{
    return PyObject_CallFunction(raise_error, "isi", -error, hywait_last_error(),
                                 hywait_last_cl_error());
}

static PyObject *none_or_fail(int error)
{
    return error ? fail(error) : Py_NewRef(Py_None);
}

static int to_pointer(PyObject *number, void *pointer)
{
    *(void **)pointer = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

static int to_deadline(PyObject *timeout, void *deadline_ns)
{
    double seconds = timeout == Py_None ? INFINITY : PyFloat_AsDouble(timeout);
    if (isnan(seconds))
        PyErr_SetString(PyExc_ValueError, "the timeout is not a number");
    if (PyErr_Occurred())
        return 0;
    *(int64_t *)deadline_ns = seconds > LONGEST_TIMEOUT_S ? HYWAIT_FOREVER
                              : seconds > 0               ? hywait_after((int64_t)(seconds * 1e9))
                                                          : 0;
    return 1;
}

static int to_port(PyObject *capsule, void *port)
{
    return (*(void **)port = PyCapsule_GetPointer(capsule, PORT)) != NULL;
}

struct wait {
    int cuda;
    void *handle; /* An event, an array of them, or a queue. */
    size_t count;
    int64_t deadline_ns;
    struct hywait_options options;
    size_t index;
    int32_t status;
};

static int call_wait(struct wait *wait)
{
    return wait->cuda
               ? hywait_cuda_wait(wait->handle, wait->deadline_ns, &wait->options, &wait->status)
               : hywait_wait(wait->handle, wait->deadline_ns, &wait->options, &wait->status);
}

static int call_wait_any(struct wait *wait)
{
    return wait->cuda ? hywait_cuda_wait_any(wait->count, wait->handle, wait->deadline_ns,
                                             &wait->options, &wait->index, &wait->status)
                      : hywait_wait_any(wait->count, wait->handle, wait->deadline_ns,
                                        &wait->options, &wait->index, &wait->status);
}

/* The statuses lie behind the events. It gives the first failure, if there is one. */
static int call_wait_all(struct wait *wait)
{
    int32_t *statuses = (int32_t *)((void **)wait->handle + wait->count);
    int error = wait->cuda ? hywait_cuda_wait_all(wait->count, wait->handle, wait->deadline_ns,
                                                  &wait->options, statuses)
                           : hywait_wait_all(wait->count, wait->handle, wait->deadline_ns,
                                             &wait->options, statuses);
    for (size_t i = 0; !error && !wait->status && i < wait->count; i++) {
        wait->index = i;
        wait->status = statuses[i];
    }
    return error;
}

static int call_finish(struct wait *wait)
{
    return hywait_finish(wait->handle, wait->deadline_ns, &wait->options);
}

/* As in time.sleep, a signal's handler runs at once, and the wait goes on unless it raises. */
static bool run(struct wait *wait, int (*call)(struct wait *))
{
    int error;
    wait->options.size = sizeof wait->options;
    do {
        struct signal_watch watch = {0};
        if (wait->deadline_ns && signals_watch(&watch) != 0)
            return false;
        wait->options.cancel = watch.cancel;
        wait->status = 0;
        WITHOUT_GIL(error = call(wait));
        signals_unwatch(&watch);
    } while (error == -ECANCELED && PyErr_CheckSignals() == 0);
    if (error && error != -ECANCELED)
        fail(error);
    return !error;
}

static PyObject *wait_one(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct wait wait = {0};
    if (!PyArg_ParseTuple(arguments, "pO&O&z" NOT_A_POLICY, &wait.cuda, to_pointer, &wait.handle,
                          to_deadline, &wait.deadline_ns, &wait.options.policy))
        return NULL;
    return run(&wait, call_wait) ? PyLong_FromLong(wait.status) : NULL;
}

static PyObject *wait_list(PyObject *arguments, int (*call)(struct wait *))
{
    struct wait wait = {0};
    PyObject *list;
    if (!PyArg_ParseTuple(arguments, "pO!O&z" NOT_A_POLICY, &wait.cuda, &PyList_Type, &list,
                          to_deadline, &wait.deadline_ns, &wait.options.policy))
        return NULL;
    wait.count = (size_t)PyList_Size(list);
    void **events = wait.handle = PyMem_Calloc(wait.count, sizeof(void *) + sizeof(int32_t));
    if (!events)
        return PyErr_NoMemory();
    bool ok = true;
    for (size_t i = 0; ok && i < wait.count; i++)
        ok = to_pointer(PyList_GetItem(list, (Py_ssize_t)i), &events[i]);
    ok = ok && run(&wait, call);
    PyMem_Free(events);
    return ok ? Py_BuildValue("ni", (Py_ssize_t)wait.index, wait.status) : NULL;
}

static PyObject *wait_any(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return wait_list(arguments, call_wait_any);
}

static PyObject *wait_all(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return wait_list(arguments, call_wait_all);
}

static PyObject *finish(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct wait wait = {0};
    if (!PyArg_ParseTuple(arguments, "O&O&z" NOT_A_POLICY, to_pointer, &wait.handle, to_deadline,
                          &wait.deadline_ns, &wait.options.policy))
        return NULL;
    return run(&wait, call_finish) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *attach(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    int cuda, error;
    void *stream;
    const char *policy;
    hywait_queue *queue;
    if (!PyArg_ParseTuple(arguments, "pO&z" NOT_A_POLICY, &cuda, to_pointer, &stream, &policy))
        return NULL;
    WITHOUT_GIL(error = cuda ? hywait_cuda_attach(stream, policy, &queue)
                             : hywait_attach(stream, policy, &queue));
    return error ? fail(error) : PyLong_FromVoidPtr(queue);
}

static PyObject *detach(PyObject *Py_UNUSED(module), PyObject *handle)
{
    hywait_queue *queue;
    if (!to_pointer(handle, &queue))
        return NULL;
    WITHOUT_GIL(hywait_detach(queue));
    Py_RETURN_NONE;
}

static PyObject *set_policy(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    hywait_queue *queue;
    const char *policy;
    if (!PyArg_ParseTuple(arguments, "O&s" NOT_A_POLICY, to_pointer, &queue, &policy))
        return NULL;
    return none_or_fail(hywait_set_policy(queue, policy));
}

static PyObject *name_work(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    int cuda, error;
    void *queue, *event;
    const char *name;
    long long size;
    if (!PyArg_ParseTuple(arguments, "pO&O&sL", &cuda, to_pointer, &queue, to_pointer, &event,
                          &name, &size))
        return NULL;
    if (size < 0)
        return PyErr_Format(PyExc_ValueError, "the size is negative: %lld", size);
    WITHOUT_GIL(error = cuda ? hywait_cuda_name_work(queue, event, name, (uint64_t)size)
                             : hywait_name_work(queue, event, name, (uint64_t)size));
    return none_or_fail(error);
}

static PyObject *chosen_by_name(const struct hywait_stats *stats)
{
    PyObject *chosen = PyDict_New();
    for (enum hywait_mechanism each = 0; chosen && each < HYWAIT_MECHANISMS; each++) {
        PyObject *waits = PyLong_FromUnsignedLongLong(stats->chosen[each]);
        if (!waits || PyDict_SetItemString(chosen, hywait_mechanism_name(each), waits) != 0)
            Py_CLEAR(chosen);
        Py_XDECREF(waits);
    }
    return chosen;
}

/* A long name may have been cut in the middle of a character. */
static PyObject *text_or_none(const char *text)
{
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace")
                : Py_NewRef(Py_None);
}

static PyObject *get_stats(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    hywait_queue *queue;
    Py_ssize_t index = -1;
    struct hywait_stats stats = {.size = sizeof stats};
    if (!PyArg_ParseTuple(arguments, "O&|n", to_pointer, &queue, &index))
        return NULL;
    int error = index < 0 ? hywait_queue_stats(queue, &stats)
                          : hywait_kernel_stats(queue, (size_t)index, &stats);
    if (error)
        return error == -ENOENT ? Py_NewRef(Py_None) : fail(error);
#define NUMBER(field) #field, (long long)stats.field
    return Py_BuildValue(
        "{sN ss sN sN sLsLsLsLsL sLsLsLsLsL sLsLsLsLsL sLsL}", "name", text_or_none(stats.name),
        "policy", stats.policy, "chosen", chosen_by_name(&stats), "driver_wait_spins",
        PyBool_FromLong(stats.driver_wait_spins), NUMBER(waits), NUMBER(unfinished),
        NUMBER(failures), NUMBER(wakeups), NUMBER(waited_ns), NUMBER(spun_ns), NUMBER(slept_ns),
        NUMBER(native_ns), NUMBER(cpu_ns), NUMBER(late_ns), NUMBER(late_bound_ns),
        NUMBER(worst_bound_ns), NUMBER(overslept_ns), NUMBER(worst_late_ns), NUMBER(estimate_ns),
        NUMBER(unmet_budgets), NUMBER(uring_error));
}

static void destroy_port(PyObject *capsule)
{
    hywait_port *port = PyCapsule_GetPointer(capsule, PORT);
    WITHOUT_GIL(hywait_port_destroy(port));
    Py_DecRef(PyCapsule_GetContext(capsule));
}

/* What is kept outlives the port, even where the garbage collector takes both at once. */
static PyObject *port_create(PyObject *Py_UNUSED(module), PyObject *kept)
{
    hywait_port *port;
    int error = hywait_port_create_threadless(&port);
    if (error)
        return fail(error);
    PyObject *capsule = PyCapsule_New(port, PORT, destroy_port);
    if (!capsule) {
        hywait_port_destroy(port);
        return NULL;
    }
    PyCapsule_SetContext(capsule, Py_NewRef(kept));
    return Py_BuildValue("Ni", capsule, hywait_port_fd(port));
}

static PyObject *port_add(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    hywait_port *port;
    unsigned long long key;
    int cuda, whole_queue, error;
    void *handle;
    hywait_ticket ticket;
    if (!PyArg_ParseTuple(arguments, "O&KpO&p", to_port, &port, &key, &cuda, to_pointer, &handle,
                          &whole_queue))
        return NULL;
    WITHOUT_GIL(error = !cuda         ? hywait_port_add(port, handle, key, &ticket)
                        : whole_queue ? hywait_cuda_port_add_stream(port, handle, key, &ticket)
                                      : hywait_cuda_port_add(port, handle, key, &ticket));
    return error ? fail(error) : PyLong_FromUnsignedLongLong(ticket);
}

static PyObject *port_cancel(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    hywait_port *port;
    unsigned long long ticket;
    if (!PyArg_ParseTuple(arguments, "O&K", to_port, &port, &ticket))
        return NULL;
    /* It fails only if the entry is gone already. */
    WITHOUT_GIL(hywait_port_cancel(port, ticket));
    Py_RETURN_NONE;
}

static PyObject *port_drain(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    hywait_port *port;
    struct hywait_completion done[DRAIN_BATCH];
    int count;
    if (!to_port(capsule, &port))
        return NULL;
    WITHOUT_GIL(count = hywait_port_drain(port, done, DRAIN_BATCH));
    PyObject *list = count < 0 ? fail(count) : PyList_New(count);
    for (int i = 0; list && i < count; i++) {
        PyObject *pair = Py_BuildValue("Ki", (unsigned long long)done[i].user_data, done[i].status);
        if (!pair || PyList_SetItem(list, i, pair) != 0)
            Py_CLEAR(list);
    }
    return list;
}

/* Not through the warnings module: taking the GIL under the library's lock could deadlock. */
static void print_warning(const char *message, void *Py_UNUSED(data))
{
    fprintf(stderr, "hywait: %s\n", message);
}

static PyMethodDef functions[] = {{"attach", attach, METH_VARARGS, NULL},
                                  {"detach", detach, METH_O, NULL},
                                  {"set_policy", set_policy, METH_VARARGS, NULL},
                                  {"name_work", name_work, METH_VARARGS, NULL},
                                  {"stats", get_stats, METH_VARARGS, NULL},
                                  {"wait", wait_one, METH_VARARGS, NULL},
                                  {"wait_any", wait_any, METH_VARARGS, NULL},
                                  {"wait_all", wait_all, METH_VARARGS, NULL},
                                  {"finish", finish, METH_VARARGS, NULL},
                                  {"port_create", port_create, METH_O, NULL},
                                  {"port_add", port_add, METH_VARARGS, NULL},
                                  {"port_cancel", port_cancel, METH_VARARGS, NULL},
                                  {"port_drain", port_drain, METH_O, NULL},
                                  {"after_fork", signals_after_fork, METH_NOARGS, NULL},
                                  {0}};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "hywait._native",
                                     .m_size = -1, .m_methods = functions};
    PyObject *errors = PyImport_ImportModule("hywait._errors");
    raise_error = errors ? PyObject_GetAttrString(errors, "raise_error") : NULL;
    Py_XDECREF(errors);
    if (!raise_error || signals_set_up() != 0)
        return NULL;
    hywait_set_notice_handler(print_warning, NULL);
    return PyModule_Create(&definition);
}
