#include "trace/trace.h"

#include "base/config.h"

enum { LONGEST_WARNING = 1024, MOST_LASTING = 8 };

/* Each warning is given once, but holds for every later trace of a shim that waits. */
static struct {
    uint32_t count;
    enum trace_note kinds[MOST_LASTING];
    char texts[MOST_LASTING][LONGEST_WARNING];
} lasting;

void note_warning(Thread *thread, enum trace_note kind, const char *text) {
    size_t size = strnlen(text, LONGEST_WARNING);
    Note note = note_begin(thread, kind, size);
    note_bytes(&note, text, size);
    note_publish(&note);
}

static void note_now(enum trace_note kind, const char *text) {
    Thread *thread = thread_enter();
    if (!thread) return;
    note_warning(thread, kind, text);
    thread_leave(thread);
}

void trace_warn(enum trace_note kind, const char *text) {
    if (!config.waits) sys_warn("warning", text);
    uint32_t index = config.waits ? FETCH_ADD(lasting.count, 1) : MOST_LASTING;
    if (index < MOST_LASTING) {
        text_join(lasting.texts[index], sizeof *lasting.texts, text, NULL);
        STORE(lasting.kinds[index], kind);
    }
    note_now(kind, text);
}

void trace_repeat_warnings(void) {
    for (int i = 0; i < MOST_LASTING; i++)
        if (LOAD(lasting.kinds[i])) note_now(lasting.kinds[i], lasting.texts[i]);
}

static struct {
    uint32_t count;
    bool is_whole[MOST_LASTING];
    char texts[MOST_LASTING][LONGEST_WARNING];
} quiet;
PER_IMAGE static uint32_t quiet_written;

void trace_warn_quietly(const char *text) {
    for (int i = 0; i < MOST_LASTING; i++)
        if (LOAD(quiet.is_whole[i]) && strcmp(quiet.texts[i], text) == 0) return;
    uint32_t index = FETCH_ADD(quiet.count, 1);
    if (index >= MOST_LASTING) return;
    text_join(quiet.texts[index], sizeof *quiet.texts, text, NULL);
    STORE(quiet.is_whole[index], true);
}

void note_quiet_warnings(Thread *thread) {
    for (uint32_t next; (next = LOAD(quiet_written)) < MOST_LASTING && LOAD(quiet.is_whole[next]);)
        if (SWAP_IF(quiet_written, next, next + 1))
            note_warning(thread, NOTE_WARNING, quiet.texts[next]);
}
