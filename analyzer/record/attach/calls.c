#include "record/attach/calls.h"

static void add(Calls *calls, long number, const char *name) {
    g_array_append_val(calls->numbers, number);
    g_ptr_array_add(calls->names, (char *)name);
}

/* The shim makes these only as the program starts, or after a call of the program's own kind. */
static bool is_not_for_attach(long number) {
    return number == SYS_execve || number == SYS_getcwd || number == SYS_mkdirat ||
           number == SYS_memfd_create || number == SYS_shmctl;
}

/* The shim leaves its optional calls out under a filter that it has not checked itself. */
static void add_shims(Calls *calls, bool names_reader) {
#define ROW(name, need) {SYS_##name, #name, SHIM_##need},
    static const struct {
        long number;
        const char *name;
        enum shim_need need;
    } rows[] = {SHIM_CALLS(ROW)};
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        if (rows[i].need != SHIM_OPTIONAL && !is_not_for_attach(rows[i].number) &&
            (rows[i].number != SYS_prctl || names_reader))
            add(calls, rows[i].number, rows[i].name);
}

#define ADD(name) add(&calls, SYS_##name, #name);

Calls calls_of_attach(bool names_reader) {
    Calls calls = {ARRAY_OF(long), g_ptr_array_new()};
    add_shims(&calls, names_reader);
    ADD(restart_syscall) /* a thread that sleeps makes it after any stop, such as a snapshot's */
    calls.for_recording = calls.numbers->len;
    INJECTION_CALLS(ADD)
    LIBC_CALLS(ADD)
    return calls;
}

void calls_clear(Calls *calls) {
    g_array_unref(calls->numbers);
    g_ptr_array_unref(calls->names);
}
