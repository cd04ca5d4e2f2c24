#include "base/config.h"

#include "base/symbols.h"
#include "base/sys.h"
#include "sizes.h"
#include "trace_format.h"
#include "words.h"

#include <string.h>
#include <unistd.h>

extern void *__libc_stack_end;

Config config;

const char *environment_get(char *const *environment, const char *name) {
    size_t length = strlen(name);
    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    return NULL;
}

static char *const *source; /* the variables that are being read */

static const char *variable(const char *name) {
    const char *value = environment_get(source, name);
    return value && *skip_blanks(value) ? value : NULL;
}

static bool refuse(const char *name, const char *wanted) {
    char detail[160];
    text_join(detail, sizeof detail, name, " must be ", wanted, NULL);
    sys_warn("not recording", detail);
    return false;
}

static bool read_switch(const char *name, bool *on) {
    const char *value = variable(name);
    int position = value ? parse_switch(value) : *on;
    if (position < 0) return refuse(name, "0 or 1");
    *on = position;
    return true;
}

static bool read_size(const char *name, uint64_t *size, uint64_t most, const char *wanted) {
    const char *value = variable(name);
    return !value || (parse_size(value, size) && *size && *size <= most) || refuse(name, wanted);
}

static bool read_unwinder(void) {
    const char *value = variable("SEEP_UNWIND");
    config.libunwind = value && is_word(value, "libunwind");
    return !value || config.libunwind || is_word(value, "fast") ||
           refuse("SEEP_UNWIND", "fast or libunwind");
}

static bool read_start(void) {
    const char *value = variable("SEEP_START");
    config.waits = value && is_word(value, "later");
    return !value || config.waits || is_word(value, "now") || refuse("SEEP_START", "now or later");
}

static bool make_absolute(char *out, size_t capacity, const char *path) {
    if (*path == '/') return text_join(out, capacity, path, NULL);
    const char *home = environment_get(config.environment, "HOME");
    if (*path == '~' && path[1] == '/' && home && *home == '/')
        return text_join(out, capacity, home, path + 1, NULL);
    if (sys(getcwd, out, capacity) < 0) return false;
    size_t used = strlen(out);
    return text_join(out + used, capacity - used, "/", path, NULL);
}

/* Copies the variables, because programs overwrite their environment to set a title. */
static bool keep_variables(void) {
    static char out[PATH_MAX] = "SEEP_OUT=", others[2 * PATH_MAX];
    size_t prefix = strlen(out), used = 0, count = 1;
    const char *folder = environment_get(config.environment, "SEEP_OUT");
    if (!make_absolute(out + prefix, sizeof out - prefix,
                       folder && *folder ? folder : TRACE_DEFAULT_FOLDER))
        return refuse("SEEP_OUT", "a shorter path");
    config.variables[0] = out;
    config.folder = out + prefix;
    for (char **entry = config.environment; *entry; entry++)
        if (strncmp(*entry, "SEEP_", 5) == 0 && strncmp(*entry, out, prefix) != 0 &&
            count < CONFIG_MAX_VARIABLES &&
            text_join(others + used, sizeof others - used, *entry, NULL) &&
            used + strlen(*entry) + 1 < sizeof others) {
            config.variables[count++] = others + used;
            used += strlen(*entry) + 1;
        }
    return true;
}

bool config_read_recording(char *const *variables) {
    source = variables;
    config.sample_interval = config.sample_seed = config.max_size = config.keep = 0;
    config.holders = config.interpreter_frames = config.python_objects = false;
    config.watcher = 0, config.fold = config.thins = true;
    if (!read_size("SEEP_SAMPLE", &config.sample_interval, SAMPLE_MAX, "a size from 1 to 1GiB") ||
        !read_size("SEEP_SAMPLE_SEED", &config.sample_seed, UINT64_MAX, "a positive number") ||
        !read_size("SEEP_MAX_SIZE", &config.max_size, UINT64_MAX, "a size such as 500MB") ||
        !read_size("SEEP_KEEP", &config.keep, UINT64_MAX, "a size such as 100MB") ||
        !read_switch("SEEP_HOLDERS", &config.holders) || !read_switch("SEEP_FOLD", &config.fold) ||
        !read_switch("SEEP_THIN", &config.thins) ||
        !read_switch("SEEP_INTERPRETER_FRAMES", &config.interpreter_frames) ||
        !read_switch("SEEP_PYTHON_OBJECTS", &config.python_objects))
        return false;
    if (!read_size("SEEP_WATCHER", &config.watcher, INT32_MAX, "a process ID") ||
        !read_size("SEEP_STARTER", &config.starter, INT32_MAX, "a process ID"))
        return false;
    if (config.keep && config.keep < TRACE_LEAST_BOUND) return refuse("SEEP_KEEP", "at least 1MB");
    config.is_keep_default = !config.keep;
    if (!config.keep && !read_size("SEEP_DEFAULT_KEEP", &config.keep, UINT64_MAX, "a size"))
        return false;
    config.python_objects |= config.holders;
    config.unasked_holders = config.watcher && !config.holders;
    config.unasked_objects =
        config.unasked_holders && !config.sample_interval && !variable("SEEP_PYTHON_OBJECTS");
    config.thins &= config.unasked_objects;
    return true;
}

bool config_read(void) {
    if (object_came_late()) return config.waits = true; /* the environment is not meant for it */
    /* The first malloc can come before libc has set `environ`. The kernel's copy is always there.
     */
    long *start = __libc_stack_end;
    config.arguments = (char **)(start + 1);
    config.environment = environ ? environ : config.arguments + *start + 1;
    make_absolute(config.library, sizeof config.library, object_self()->l_name);
    source = config.variables;
    if (!keep_variables() || !read_unwinder() || !read_start()) return false;
    config.allocator = variable("SEEP_ALLOCATOR");
    if (config.allocator && is_word(config.allocator, "jemalloc"))
        config.allocator = "libjemalloc.so.2";
    return config.waits || config_read_recording(config.variables);
}
