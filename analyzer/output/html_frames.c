#include "output/html_frames.h"

#include "base/format.h"
#include "output/screen.h"

#include <string.h>

enum { LONGEST_TEXT = 500 };

json_t *page_text(const char *raw) {
    return raw ? json_string(shortened(printable(raw), LONGEST_TEXT)) : json_null();
}

/* These allocate for everyone. */
static bool is_runtime(const char *library) {
    static const char *const names[] = {"libc.so", "libstdc++.so", "libc++.so", "libgcc_s.so"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (g_str_has_prefix(library, names[i])) return true;
    return false;
}

const char *page_summary(const Stack *stack) {
    int user = stack_user_frame(stack), named = 0;
    /* Where the allocating library is stripped, its first named caller says more than it does. */
    while (named < user && stack->frames[named]->flags & IS_PLUMBING) named++;
    const Frame *maker = named < user ? stack->frames[named] : NULL;
    while (maker && !maker->function && named < user &&
           (stack->frames[named]->module == maker->module || !stack->frames[named]->function))
        named++;
    if (maker && !maker->function && named < user) {
        stack = stack_intern(stack->frames + named, stack->depth - named);
        user -= named;
    }
    const char *summary = stack_summary(stack);
    if (user >= 0 && user + 1 < stack->depth && stack->frames[user]->flags & IS_INLINED)
        summary = text("%s in %s", summary, short_function(frame_name(stack->frames[user + 1])));
    for (int i = 0; i < user; i++) {
        const Frame *frame = stack->frames[i];
        if (frame->module && !(frame->flags & (IS_PLUMBING | IS_USER)) &&
            !is_runtime(base_name(frame->module))) {
            const char *library = base_name(frame->module),
                       *stem = text("%.*s.", (int)strcspn(library, "."), library);
            return strstr(summary, stem) ? summary : text("%s via %s", summary, library);
        }
    }
    return summary;
}

FrameTable frame_table_new(void) {
    return (FrameTable){json_array(), g_hash_table_new(NULL, NULL)};
}

void frame_table_clear(FrameTable *table) {
    json_decref(table->list);
    g_hash_table_unref(table->indexes);
}

static const char *kind_of(const Frame *frame) {
    return frame->flags & IS_PLUMBING ? "plumbing"
           : frame->flags & IS_USER   ? "user"
           : frame->flags & IS_PYTHON ? "python"
                                      : "library";
}

/* Files and modules go by their base names, since the page is made to be passed on. */
static json_t *row_of(const Frame *frame) {
    const char *name = frame_name(frame), *brief = short_function(name);
    json_t *row =
        json_pack("[o, o, o, s]", page_text(brief), page_text(frame_place(frame)),
                  page_text(frame->module ? base_name(frame->module) : ""), kind_of(frame));
    if (!g_str_equal(name, brief)) json_array_append_new(row, page_text(name));
    return row;
}

json_t *frame_table_add(FrameTable *table, const Frame *frame) {
    void *index;
    if (!g_hash_table_lookup_extended(table->indexes, frame, NULL, &index)) {
        index = GSIZE_TO_POINTER(json_array_size(table->list));
        g_hash_table_insert(table->indexes, (void *)frame, index);
        json_array_append_new(table->list, row_of(frame));
    }
    return json_integer(GPOINTER_TO_SIZE(index));
}

json_t *frame_table_add_stack(FrameTable *table, const Stack *stack) {
    json_t *indexes = json_array();
    for (int i = 0; i < stack->depth; i++)
        json_array_append_new(indexes, frame_table_add(table, stack->frames[i]));
    return indexes;
}
