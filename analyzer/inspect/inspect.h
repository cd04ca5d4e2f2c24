/* Stage: says who holds the memory of a process that nobody recorded.
 *
 * In:  a running process, which is neither stopped nor changed; or a core file.
 * Out: an Inspection, and that as text, as JSON and as a page.
 *
 * A *look* is one reading of the memory. It has the tree of holders that a snapshot has, with
 * types in place of sites. */
#pragma once

#include "report/output/screen.h"
#include "trace/keepers.h"

typedef struct {
    int pid;
    const char *program;     /* interned, as its other texts are */
    bool is_core, has_ended; /* the second: before the look did */
    double time;             /* on the clock of seconds_now */
    /* Bytes. `free_bytes` are resident but in no block; `copied` are as in the domain of that name;
     * `unread` are resident, and were not understood. */
    double resident, files, heap, lost, free_bytes, trim_bytes, copied, unread, static_data;
    bool doubts_losses; /* so nothing is called lost */
    GArray *nodes;      /* HeldNode; each root has its whole name */
    GPtrArray *doubts;  /* sentences on why it is less sure */
} Look;

/* These return NULL, with `why` as one line that says what to change. */
Look *look_at_process(int pid, const char **why);
Look *look_at_core(const char *path, const char **why);
void look_free(Look *look);

typedef struct {
    Look *look;      /* the last */
    double seconds;  /* since the first; 0 if there was only one */
    GArray *keepers; /* by their rates, if there are any */
    GArray *types;   /* TypeTotal, in the same order */
    GArray *gains;   /* doubles, for each node: its bytes per second; or NULL */
} Inspection;

/* Takes over both. `earlier` may be NULL. */
Inspection *inspection_new(Look *look, Look *earlier);
void inspection_free(Inspection *inspection);

/* Each takes an array of Inspections. */
void inspections_text(Screen *screen, const GPtrArray *inspections);
void inspections_json(FILE *out, const GPtrArray *inspections);
GString *inspections_page(const GPtrArray *inspections);

/* "server, pid 12", and "Resident 10 MB = ...". */
const char *inspection_title(const Inspection *inspection);
const char *inspection_sum(const Inspection *inspection);

/* On a terminal, says what long work is at. NULL clears that. */
void inspect_progress(const char *step);
