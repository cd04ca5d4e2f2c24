/* What `seep run`, `seep check` and `seep attach` set up alike: the options of recording, as SEEP_
 * variables in seep's own environment; the folder; and the processes that look after it. */
#pragma once

#include "base/base.h"
#include "record/launch/background.h"

/* -o, --append, --force and the recording options. */
extern const GOptionEntry recording_options[];

typedef struct {
    bool holders;
    bool is_shared;        /* other runs may be writing to the folder too */
    uint64_t bound;        /* 0 for the default */
    bool outlives_seep;    /* processes may go on writing, as a daemon does */
    const char *allocator; /* as typed, or NULL */

    /* From recording_begin on. */
    const char *folder, *absolute;
    bool is_new; /* the folder was not there before */
    Background compactor, watcher;
    bool is_check; /* for `seep check` */
} Recording;

/* Checks the options, and fails if they are wrong. With `holders`, snapshots are taken even if
 * --holders was not given. */
Recording recording_plan(bool holders);
/* `default_folder` is for when -o was not given; NULL picks an unused name here. */
void recording_begin(Recording *recording, const char *default_folder);
