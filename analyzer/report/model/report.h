/* The report: all that the gate and the outputs read. It is plain data, and owns what it shows, so
 * it stays whole when the trace is closed.
 *
 * Times are seconds from the start of the trace. Levels are in bytes, or in handles. */
#pragma once

#include "base/marks.h"
#include "base/series.h"
#include "base/units.h"
#include "report/verdict/finding.h"
#include "report/verdict/workload.h"

/* A process's life is divided evenly into this many chart times. The last is its end. */
enum { CHART_POINTS = 200 };

/* One process's use of one domain. */
typedef struct {
    const char *domain;
    bool handles;
    bool is_host_heap; /* the domain that every process has */
    double peak, peak_time;
    double live;            /* at the report's moment, or else at the end */
    double unfreed;         /* at the end, less what is suppressed */
    double sample_interval; /* in bytes; 0 if every block of the domain was recorded */
    Unseen unseen;
    GArray *level, *high; /* doubles, for each chart time: the level, and the most since the last */
    GArray *device_peaks; /* doubles: the peak in bytes on each device, by its number */
} Usage;

/* What a framework's pool has taken of one device, and how much of it is in use, where the busiest
 * loop ends. */
typedef struct {
    const char *domain;
    int device;
    double reserved, in_use;
} Reserve;

/* What one stack allocated in one domain. Sites whose stacks read the same are summed. */
typedef struct {
    const Stack *stack;
    const Usage *usage;
    int device;
    Verdict verdict;
    bool suppressed;
    bool is_estimate; /* its levels rest on the samples of thinning */
    /* At the report's moment; the counts of calls stay those of the end if that is the peak. */
    int64_t live_bytes, live_blocks, allocations, allocated_bytes;
    int64_t short_lived; /* of its allocations: those that their own thread freed soon */
    int64_t peak_bytes, peak_blocks; /* when its domain was at its peak */
    /* See site_add_levels. `young` is the part of a growing site's level that is too young to count
     * as growth; NULL for none. */
    Series *chart, *young;
} Site;

/* Which sites of a process to name. Naming is slow, so each reader asks for what it will show. */
typedef struct {
    const char *domain; /* NULL for all that the report shows */
    bool at_peak;       /* rank by what was live at the peak, whatever the report's moment */
    guint most;         /* name only so many of the largest; 0 for all */
} SiteQuery;

typedef struct {
    double total, heap_live, allocator_free, mappings, files, other, lazy;
} Resident;

typedef enum { JOB_PRIVATE, JOB_COPIED, JOB_FREE, JOB_FILES, JOB_PARTS } JobPart;

/* The resident memory of all processes on one machine. A page that they share counts once. The
 * chart times divide the whole trace. */
typedef struct {
    double levels[JOB_PARTS][CHART_POINTS], totals[CHART_POINTS];
    int peak_point;
    double peak; /* or one process's own, if that fell between two chart times and is more */
} JobMemory;

typedef enum {
    ENDED_UNKNOWN,
    ENDED_EXIT,
    ENDED_EXEC,
    ENDED_SIGNAL,
    ENDED_NOT_YET,
    ENDED_LET_GO
} Ending;

/* What a device had when a request for it failed. Each is in bytes, and NAN if it is unknown. */
typedef struct {
    double live, garbage; /* blocks: of the pool, where there is one */
    double pool_free, largest_gap, outside_pool;
    double others, free; /* the first: other processes, and the driver's own */
} DeviceSplit;

/* A process's last failed allocation, or its death at a limit. */
typedef struct {
    const char *domain;            /* NULL if it had neither */
    int device;                    /* -1 for none */
    bool is_fatal;                 /* it did not recover */
    double failures;               /* 0 if it was killed */
    double time, limit, requested; /* the last two are 0 if they are unknown */
    const Stack *stack;
    GArray *keepers; /* Keeper; NULL if there is no snapshot */
    double keepers_time;
    DeviceSplit split; /* all NAN but for a device with a snapshot */
} Shortage;

/* An image, as users know it. */
typedef struct Process {
    ProcessName name;
    int parent_pid;
    const struct Process *master; /* if it is a worker: its parent, which runs the same program */
    char **arguments;             /* valid UTF-8, ended by NULL */
    double start, end;
    Ending ended;
    int end_code;        /* the exit status or the signal */
    bool was_attached;   /* recording began in the middle of its life */
    bool has_older_heap; /* it has blocks from before an attach or a fork */
    bool was_cut;        /* recording stopped at `end`, and it ran on */
    bool running, out_of_memory, recorded_holders;
    bool is_thinned; /* only a sample of its short-lived Python objects was recorded */
    uint64_t sample_interval, lost_events;

    bool judged; /* its work was judged; `workload` says why not */
    Workload workload;
    GArray *phases;    /* Phase: the parts of its life, if it was judged */
    bool has_findings; /* that are shown */
    guint site_count;  /* of the sites in the trace, before any are summed */
    Lost lost;
    Shortage shortage;
    GArray *older; /* the Keepers of what is older than an attach; or NULL */

    GPtrArray *usages;       /* a Usage for each domain that the report shows */
    GArray *reserves;        /* Reserve */
    const char *hidden_pool; /* a sentence on a pool whose blocks were not recorded, or NULL */
    double heap_peak;        /* whether or not the heap is shown */
    double resident_peak;    /* 0 if resident memory could not be read */
    bool has_os_domains;     /* it was recorded by a shim that knows of them */
    Resident resident;       /* at the report's moment */
    Resident settled;        /* where the judged span ends */
    GArray *chart_times, *resident_levels; /* doubles; empty while it is being watched */

    GPtrArray *sites; /* those that were asked for, largest first */
} Process;

/* Findings that have one cause. */
typedef struct Leak {
    GPtrArray *parts; /* in the report's order */
    /* The part that matters most, with the sums of its domain. Its rate is that while the program
     * worked, and its stack starts above any wrappers. */
    Finding *whole;
} Leak;

/* What one suppression hides in one domain, over all processes. */
typedef struct {
    const char *name, *file;
    int line;
    Hidden hidden;
    bool handles;
    Finding *growth; /* the sum of the findings that it hides, or NULL */
} Suppressed;

typedef struct {
    const char *text;
    bool incomplete;  /* events are missing, so no pass can rest on this report */
    bool lacks_names; /* a file that would name frames is missing */
} Warning;

typedef struct {
    char *path;         /* of the trace */
    uint64_t origin_ns; /* the real time that is second 0 */
    double duration, iterations;
    Marks marks;
    Moment at;     /* the moment to show sites at, as it was asked for */
    double moment; /* as a time; INFINITY for the end or the peak */

    GPtrArray *processes;
    const Process *main; /* the one to show first */
    GPtrArray *findings; /* in the order to show them */
    GPtrArray *leaks;    /* the same, grouped */
    GPtrArray *slight;   /* more findings, which are not shown but count against a budget */
    GArray *kept;        /* Kept: all that passes, by kind and line, largest first */
    GArray *lost;        /* LostStack: one for each stack, largest first */
    /* Resident memory that rose, and the part that no finding accounts for. Each may be NULL. */
    Finding *resident_growth, *unexplained;
    GArray *suppressed;         /* Suppressed: those that hide growth first, then the largest */
    guint unchosen;             /* processes that --pid, --only or --except left out */
    GArray *warnings;           /* Warning */
    bool judged;                /* something in the job repeats */
    const Process *unjudged;    /* one that gained much, with no phase to tell why; or NULL */
    const Process *unseen_heap; /* one whose malloc was not recorded, or NULL */
    bool sampled;
    bool is_one_domain; /* the user chose a domain or a family, which leaves resident growth out */
    bool all_frames;    /* stacks keep their plumbing, and outputs show it */

    JobMemory job;

    /* A sentence on memory that is high or rising while nothing live grows, or NULL. */
    const char *retention;
    const Process *retaining;
} Report;

/* Both start empty. */
Report *report_new(void);
Process *report_add_process(Report *report);
void report_free(Report *report);

/* The script or module that an interpreter's arguments name, or NULL. */
const char *script_of(char *const *arguments);
/* The name of its script or its master's, or else of its program. */
const char *process_program(const Process *process);
/* NULL if the report shows no such domain for the process. */
const Usage *process_usage(const Process *process, const char *domain);

/* Adds one of the site's charts to `levels`. They need the `charts_sites` option. */
void site_add_levels(const Site *site, const Series *chart, double levels[CHART_POINTS]);
/* A Site's `chart` holds levels in these fractions, as sampled blocks stand for fractions. */
enum { CHART_UNIT = 64 };

static inline int64_t site_amount(const Site *site, bool at_peak) {
    if (site->usage->handles) return at_peak ? site->peak_blocks : site->live_blocks;
    return at_peak ? site->peak_bytes : site->live_bytes;
}

/* Its `unexplained`, unless that is shown as a part of a leak. */
static inline Finding *report_unexplained_alone(const Report *report) {
    return report->unexplained && !report->unexplained->leak ? report->unexplained : NULL;
}

/* By a signal, other than the SIGTERM with which a pool tells its workers that they are done. */
bool process_was_killed(const Process *process);
/* The process whose ending to give first: the main one's master, unless the main one was killed. */
const Process *report_headline(const Report *report);
/* The process that ran out of memory first, or NULL. */
const Process *report_out_of_memory(const Report *report);
/* The first warning that events are missing, or NULL if the report is complete. */
const char *report_gap(const Report *report);
/* Whether resident memory was read for each process that was judged, or for any if none was. */
bool report_checked_resident(const Report *report);
/* Blocks that are lost again and again can show it in a run that is too short to judge. */
bool report_has_growth(const Report *report);
/* Whether a doubt stands between the report and "nothing grows". */
bool report_is_in_doubt(const Report *report);
/* Whether a suppression hides growth in `domain`; NULL for any. */
bool report_hides_growth(const Report *report, const char *domain);
/* What that means for its `unseen_heap` process, as a clause. */
const char *report_unseen_heap(const Report *report);
/* A sentence on its `unjudged` process. */
const char *report_unjudged(const Report *report);
/* "the run is too short to judge.", and what would let seep judge it. */
const char *report_too_short(const Report *report);
