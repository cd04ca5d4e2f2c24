/* The SEEP_ variables, read once when the process starts. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum { CONFIG_MAX_VARIABLES = 20 };

typedef struct {
    uint64_t sample_interval, sample_seed, max_size, keep;
    uint64_t watcher;                      /* the pid of the process that takes snapshots, or 0 */
    uint64_t starter;                      /* the pid of the seep that started the command, or 0 */
    uint64_t reader;                       /* the pid that was last offered as a ptracer, or 0 */
    bool unasked_holders, unasked_objects; /* what `seep run` adds by default */
    bool thins;                            /* it leaves out most of those objects (record/thin.h) */
    bool libunwind, holders, python_objects, interpreter_frames, fold;
    bool is_keep_default;            /* `seep run` chose `keep`, and not the user */
    bool waits;                      /* it records only while `seep attach` wants it to */
    const char *allocator;           /* a library to preload after the shim, or NULL */
    const char *folder;              /* absolute; NULL in a shim that came late */
    char library[PATH_MAX];          /* the shim's own absolute path */
    char **arguments, **environment; /* as the process started with them */
    /* "SEEP_NAME=value" for children, SEEP_OUT first; ends with NULL. */
    char *variables[CONFIG_MAX_VARIABLES + 1];
} Config;

extern Config config;

/* Returns false, after a warning, if a variable is malformed. */
bool config_read(void);
/* Replaces the options of recording with those of `seep attach`. The list ends with NULL. */
bool config_read_recording(char *const *variables);

/* The value of `name` in `environment`, which may be NULL; or NULL. */
const char *environment_get(char *const *environment, const char *name);
