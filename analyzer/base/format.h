/* Figures and names as people read them. The caller frees no result: each stays valid until the
 * innermost block with a TEXT_SCOPE ends, or else until its thread does. */
#pragma once

#include "base/base.h"

/* Frees the texts that were made in this block, when it ends. For the body of a long loop. */
#define TEXT_SCOPE \
    __attribute__((cleanup(text_scope_end), unused)) const guint text_scope = text_scope_start()
guint text_scope_start(void);
void text_scope_end(const guint *start);

const char *text(const char *format, ...) G_GNUC_PRINTF(1, 2);

const char *format_bytes(double bytes);     /* "4.19 MB" */
const char *format_count(double count);     /* "1,204", "0.25" */
const char *format_seconds(double seconds); /* "412 ms", "3m12s" */
/* "1.2 s to 3.4 s". Where those would read the same, it gives more digits. */
const char *format_span(double start, double end);
/* "1 site", "2 sites". */
const char *format_plural(double count, const char *noun);
/* "a, b or c", from an array of texts and the word before the last. */
const char *format_list(const GPtrArray *items, const char *conjunction);
/* Bytes, or a count where the domain holds handles. */
const char *format_amount(double amount, bool handles);

/* Control characters and invalid UTF-8 as visible escapes, so that a terminal shows them as text.
 */
const char *printable(const char *raw);
/* One argument of a command, without its secrets. */
const char *masked(const char *argument);
/* At most `width` characters, ending in an ellipsis if cut. */
const char *shortened(const char *valid, int width);
/* A C++ name without its template arguments, parameters and return type. */
const char *short_function(const char *name);
const char *base_name(const char *path);
