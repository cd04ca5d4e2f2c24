#include "trace/trace.h"

enum { LONGEST_WARNING = 1024 };

void note_warning(Thread *thread, enum trace_note kind, const char *text) {
    size_t size = strnlen(text, LONGEST_WARNING);
    Note note = note_begin(thread, kind, size);
    note_bytes(&note, text, size);
    note_publish(&note);
}

void trace_warn(enum trace_note kind, const char *text) {
    sys_warn("warning", text);
    Thread *thread = thread_enter();
    if (!thread) return;
    note_warning(thread, kind, text);
    thread_leave(thread);
}
