#include "report/output/html_frames.h"

#include "base/format.h"

enum { LONGEST_TEXT = 500 };

json_t *page_text(const char *raw) {
    return raw ? json_string(shortened(printable(raw), LONGEST_TEXT)) : json_null();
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
    TEXT_SCOPE;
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
