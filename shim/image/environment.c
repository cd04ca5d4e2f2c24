#include "image/environment.h"

#include "base/config.h"
#include "base/seccomp.h"
#include "base/sys.h"
#include "image/ptracer.h"

#include <string.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="

static bool lists(const char *list, const char *library) {
    size_t length = strlen(library);
    for (const char *at = list; at && (at = strstr(at, library)); at++)
        if ((at == list || strchr(": ", at[-1])) && strchr(": ", at[length])) return true;
    return false;
}

static bool is_shim(const char *entry, size_t length) {
    const char *name = strrchr(config.library, '/');
    return text_ends_with(entry, length, name) ||
           (length == strlen(name + 1) && text_ends_with(entry, length, name + 1));
}

/* A nested `seep run` brings its own folder and options. */
static bool has_own_options(char *const *environment) {
    const char *folder = environment_get(environment, "SEEP_OUT");
    return folder && *folder == '/';
}

/* A program that starts under a filter cannot read it, so it gets no shim if that could be fatal.
 */
static bool is_unsafe(void) { return seccomp_endangers_next_shim((long)config.watcher); }

static bool has_right_preload(char *const *environment) {
    const char *list = environment_get(environment, "LD_PRELOAD");
    if (is_unsafe()) return !list || !strstr(list, strrchr(config.library, '/') + 1);
    if (has_own_options(environment) &&
        strcmp(environment_get(environment, "SEEP_OUT"), config.folder) != 0 && list &&
        strstr(list, strrchr(config.library, '/')))
        return true;
    return lists(list, config.library) && (!config.allocator || lists(list, config.allocator));
}

static size_t entry_count(char *const *environment) {
    size_t count = 0;
    while (environment && environment[count]) count++;
    return count + CONFIG_MAX_VARIABLES + 3;
}

size_t environment_space(char *const *environment) {
    if (!config.folder ||
        (has_right_preload(environment) && has_own_options(environment) && !ptracer_variable()))
        return 1;
    const char *list = environment_get(environment, "LD_PRELOAD");
    size_t text = sizeof PRELOAD + strlen(config.library) + 2 + (list ? strlen(list) : 0) +
                  (config.allocator ? strlen(config.allocator) : 0);
    return entry_count(environment) + text / sizeof(char *) + 1;
}

/* The shim first, by its absolute path, then the chosen allocator, then what was there. */
static char *write_preload(char *out, const char *list) {
    char *end = stpcpy(stpcpy(out, PRELOAD), is_unsafe() ? "" : config.library);
    if (config.allocator && !lists(list, config.allocator))
        end = stpcpy(stpcpy(end, ":"), config.allocator);
    while (list && *(list += strspn(list, ": "))) {
        size_t length = strcspn(list, ": ");
        if (!is_shim(list, length)) end = mempcpy(stpcpy(end, ":"), list, length);
        list += length;
    }
    *end = 0;
    return out;
}

char *const *environment_for_child(char *const *environment, char **space, size_t count) {
    if (count == 1) return environment;
    bool keep_options = has_own_options(environment);
    char **out = space;
    if (ptracer_variable()) *out++ = ptracer_variable(); /* before an older one */
    for (char *const *entry = environment; entry && *entry; entry++)
        if (strncmp(*entry, PRELOAD, strlen(PRELOAD)) != 0 &&
            (keep_options || strncmp(*entry, "SEEP_", 5) != 0))
            *out++ = *entry;
    for (char **variable = config.variables; !keep_options && *variable; variable++)
        *out++ = *variable;
    *out++ = write_preload((char *)(space + entry_count(environment)),
                           environment_get(environment, "LD_PRELOAD"));
    *out = NULL;
    return space;
}

void environment_settle(void) {
    size_t count = environment_space(environ), text = 0;
    if (count == 1) return;
    for (char **variable = config.variables; *variable; variable++) text += strlen(*variable) + 1;
    char **space = sys_memory(count * sizeof *space + text);
    if (!space) return;
    environment_for_child(environ, space, count);
    /* The program may write over these, so it gets copies of the shim's. */
    char *copy = (char *)(space + count);
    for (char **entry = space; *entry; entry++)
        for (char **variable = config.variables; *variable; variable++)
            if (*entry == *variable) copy = stpcpy(*entry = copy, *variable) + 1;
    environ = space;
}

void environment_leave_if_unsafe(void) {
    if (config.folder && is_unsafe() && !has_right_preload(environ)) environment_settle();
}

static size_t put_text(char *out, size_t size, size_t at, const char *text, size_t length) {
    if (out && at + length < size) memcpy(out + at, text, length);
    return at + length;
}

/* Returns the length of the whole command, and writes what fits. */
static size_t write_command(const char *command, char *out, size_t size) {
    CHILD_ENVIRONMENT(environment, environ);
    size_t at = 0;
    for (char *const *entry = environment; entry && *entry; entry++) {
        if (strncmp(*entry, PRELOAD, strlen(PRELOAD)) != 0 && strncmp(*entry, "SEEP_", 5) != 0)
            continue;
        at = put_text(out, size, at, "export '", 8);
        for (const char *c = *entry; *c; c++)
            at = *c == '\'' ? put_text(out, size, at, "'\\''", 4) : put_text(out, size, at, c, 1);
        at = put_text(out, size, at, "'; ", 3);
    }
    return put_text(out, size, at, command, strlen(command));
}

size_t environment_command_space(const char *command) {
    return command && environment_space(environ) > 1 ? write_command(command, NULL, 0) + 1 : 1;
}

const char *environment_command(const char *command, char *space, size_t size) {
    if (size == 1 || write_command(command, space, size) != size - 1) return command;
    space[size - 1] = 0;
    return space;
}
