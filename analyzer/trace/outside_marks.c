#include "trace/outside_marks.h"

#include "base/format.h"
#include "trace/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_HEADER "seep marks 2"
#define FIRST_FILE_HEADER "seep marks 1"

uint64_t outside_marks_append(const char *path, const char *label) {
    Instant now = instant_now();
    int file = open_private(path, O_WRONLY | O_APPEND);
    /* One write in append mode, so that marks from several callers cannot mix. */
    const char *line = text("%s%" PRIu64 ",%" PRIu64 ",%" PRIu64 " %s\n",
                            file >= 0 && lseek(file, 0, SEEK_END) == 0 ? FILE_HEADER "\n" : "",
                            now.wall_ns, now.steady_ns, now.clock, label);
    bool is_written = file >= 0 && write(file, line, strlen(line)) == (ssize_t)strlen(line);
    uint64_t size = lseek(file, 0, SEEK_CUR);
    if (!is_written || close(file) != 0) fail("cannot write %s: %s", path, g_strerror(errno));
    return size;
}

void outside_marks_add(const char *folder, const char *label) {
    uint64_t size = outside_marks_append(text("%s/" TRACE_MARKS_FILE, folder), label);
    write_into(text("%s/" TRACE_SIZE_FILE, folder), &size, sizeof size,
               offsetof(TraceCounts, marks_size));
}

/* Version 1 has only the first number. */
static bool read_mark(const char *line, GArray *marks) {
    uint64_t numbers[3] = {0};
    char *rest = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(numbers) && (!i || *rest == ','); i++, line = rest + 1) {
        numbers[i] = g_ascii_strtoull(line, &rest, 10);
        if (rest == line) return false;
    }
    APPEND(OutsideMark, marks, {numbers[0], numbers[1], numbers[2]},
           g_intern_string(rest + !!*rest));
    return true;
}

const char *outside_marks_read(const char *path, uint64_t least_size, GArray *marks) {
    struct stat status = {0};
    bool exists = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    g_auto(GStrv) lines = exists ? read_lines(path, NULL) : NULL;
    bool is_understood = lines || !exists;
    for (char **line = lines; is_understood && line && *line; line++)
        is_understood = !**line || g_str_equal(*line, FILE_HEADER) ||
                        g_str_equal(*line, FIRST_FILE_HEADER) || read_mark(*line, marks);
    if (!is_understood) return text("%s is damaged, or from a newer seep", path);
    return (uint64_t)status.st_size < least_size ? text("%s is missing or cut short", path) : NULL;
}
