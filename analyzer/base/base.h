/* Small things that every stage uses. Nothing in this folder knows what a trace or a report is. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { EXIT_CANNOT = 2 };

/* Loops over a GPtrArray, or over pointers to the elements of a GArray. */
#define FOR_EACH(type, name, array)                                                    \
    for (type * name, **each_##name = (type **)(array)->pdata,                         \
                      **past_##name = each_##name ? each_##name + (array)->len : NULL; \
         each_##name != past_##name && (name = *each_##name, true); each_##name++)
#define FOR_EACH_VALUE(type, name, array)                                                      \
    for (type *name = (type *)(array)->data, *past_##name = name ? name + (array)->len : NULL; \
         name != past_##name; name++)

#define ARRAY_OF(type) g_array_new(false, true, sizeof(type))
#define AT(type, array, index) g_array_index(array, type, index)
#define APPEND(type, array, ...) g_array_append_vals(array, &(type){__VA_ARGS__}, 1)
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* An option whose value is kept as typed, in any encoding, and one without a value. */
#define TEXT_OPTION(name, place, value, help) \
    { name, 0, 0, G_OPTION_ARG_FILENAME, place, help, value }
#define FLAG_OPTION(name, place, help) \
    { name, 0, 0, G_OPTION_ARG_NONE, place, help, NULL }

/* On a clock that never goes back. */
static inline double seconds_now(void) { return (double)g_get_monotonic_time() * 1e-6; }

int compare_doubles(const void *a, const void *b);

/* How many of the sorted `values` are at most `limit`. */
size_t count_up_to(const double *values, size_t count, double limit);

/* Bytes as valid UTF-8, kept for the life of the program. Equal texts get the same pointer. */
const char *intern_text(const char *bytes, gssize size);

/* One line on stderr. `fail` then exits with `failure_status`. */
extern int failure_status;
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);
_Noreturn void fail(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Replaces the file at `path` whole or not at all; NULL or "-" is stdout. Fails on an error. */
void write_output(const char *path, const void *bytes, size_t size);
/* Fails if stdout could not be written. */
void finish_stdout(void);

/* The lines of a text file, without a byte-order mark or outer blanks. NULL, with `error` set, if
 * it cannot be read. */
char **read_lines(const char *path, GError **error);
/* The same for a file that the user wrote. Fails if it cannot be read, or is over 64 MiB. */
char **need_lines(const char *path);

/* Reads the start of a small file as a string. Returns false if it cannot. */
bool read_small_file(const char *path, char *text, size_t capacity);

/* Closes every descriptor from `first` on. glibc has closefrom only from 2.34. */
void close_from(int first);

/* `pattern` is a literal, which is compiled once. It ignores letter case, unless it begins with
 * MATCH_CASE. */
GRegex *regex_for(const char *pattern);
#define MATCH_CASE "(?-i)"

static inline bool regex_finds(const char *pattern, const char *subject) {
    return g_regex_match(regex_for(pattern), subject, 0, NULL);
}

/* Runs `work(item, context)` for each item, on all processors. */
void in_parallel(GPtrArray *items, GFunc work, void *context);

/* For a large buffer that is used up in order. Gives back the pages of its first `used` bytes, and
 * leaves them as zeros. `released` starts at 0, and says how far that has been done. */
void release_used(void *buffer, size_t used, size_t *released);
