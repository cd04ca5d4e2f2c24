/* Stacks written as text, innermost frame first: "make lib:call main". A name that starts with
 * "lib:" is in an installed library, and any other in the user's program. */
#pragma once

#include "base/format.h"
#include "symbols/frame.h"

static inline const Stack *stack_of(const char *names) {
    g_auto(GStrv) words = g_strsplit(names, " ", 0);
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    for (char **word = words; *word; word++) {
        bool is_library = g_str_has_prefix(*word, "lib:");
        Frame frame = {.function = g_intern_string(*word + (is_library ? strlen("lib:") : 0)),
                       .module = g_intern_string(is_library ? "/lib/libwork.so" : "/app/server"),
                       .flags = is_library ? 0 : IS_USER};
        g_ptr_array_add(frames, (void *)frame_intern(frame));
    }
    return stack_intern((const Frame *const *)frames->pdata, (int)frames->len);
}

/* The functions of a stack, with a space between each two. */
static inline const char *names_in(const Stack *stack) {
    const char *names = "";
    for (int i = 0; i < stack->depth; i++)
        names = text("%s%s%s", names, i ? " " : "", frame_name(stack->frames[i]));
    return names;
}
