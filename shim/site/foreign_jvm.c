/* The JVM. Its code keeps frame pointers only if it is told to. Otherwise the frames from there on
 * are guesses, which would split one leak into as many sites as the code has forms. */
#include "site/foreign.h"

#include "base/symbols.h"
#include "trace/file.h"

#include <stdlib.h>
#include <string.h>

#define KEEPS_FRAMES "+PreserveFramePointer"

static bool was_told(void) {
    static const char *const variables[] = {"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS",
                                            "_JAVA_OPTIONS"};
    for (size_t i = 0; i < COUNT(variables); i++)
        if (strstr(getenv(variables[i]) ?: "", KEEPS_FRAMES)) return true;
    return memmem(file_header->command, file_header->command_size, KEEPS_FRAMES,
                  strlen(KEEPS_FRAMES));
}

static bool notice(const struct link_map *object, bool *is_readable) {
    if (!symbol_in(object, "JVM_GC")) return false;
    *is_readable = !was_told();
    return true;
}

static void describe(Thread *thread, const Unwinder *unwinder, ForeignStack *stack) {
    (void)thread;
    int first = unwinder->depth;
    while (first && unwinder->frames[first - 1].word >> 48) first--;
    for (int i = first; first && i < unwinder->depth; i++)
        foreign_add_native(stack, unwinder->frames[i].word);
}

const ForeignRuntime foreign_jvm = {MODULE_JVM, notice, describe};
