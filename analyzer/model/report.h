/* The report model. Every output reads this, and nothing before it. */
#pragma once

#include "base/units.h"
#include "symbols/symbols.h"
#include "verdict/judge.h"

typedef struct {
    Moment at, from, to;
    int pid;            /* 0 for all */
    const char *domain; /* a name, or the part before a dot; NULL for all */
    const GPtrArray *suppressions;
    bool all_frames;
    bool all_sites; /* keep every process's sites, and not just the main one's */
    bool history;   /* keep each site's level at every chart time */
    bool progress;
} ReportOptions;

typedef struct {
    double total, heap_live, allocator_free, mappings, files, other;
} Resident;

typedef struct {
    Image *image;
    /* `chart_times`, `tracks` and `resident` hold the process's memory over time, and
     * `ledger->domains` the peaks. Domains are named by `image->domains`. */
    Replay *replay;
    const char *ended; /* "exit", "exec", "signal", "running" or "unknown" */
    int end_code;      /* the exit status or the signal */
    bool out_of_memory;
    bool judged;                       /* it ran long enough for verdicts */
    Resident resident;                 /* as of the `at` option */
    Resident settled, midway;          /* where the judged stretch ends, and half-way through it */
    double unfreed[TRACE_MAX_DOMAINS]; /* live at the end, less what is suppressed */
    double lost_bytes; /* at the last snapshot, less what is suppressed; -1 without one */
    struct {
        double per_second, per_iteration;
    } sampling_floor; /* heap growth that sampling could have missed */

    Namer *namer;
    GByteArray *verdicts; /* for each account: a Verdict, or SUPPRESSED */
    GPtrArray *findings;  /* its own, before workers are merged */
    const Stack *worst_lost;
} Process;

enum { SUPPRESSED = VERDICT_GROWING + 1 };

/* Rates are in bytes, or in handles where the domain has no bytes. */
typedef struct {
    double per_second;
    double per_iteration, blocks_per_iteration; /* NAN without marks */
    double blocks_per_second;
    double error; /* at 95%, as a share of the rate; 0 unless sampled */
    double live, live_blocks;
} Growth;

/* One process's part in a finding. */
typedef struct {
    const Process *process;
    Growth growth;
    double start, end; /* of its judged stretch */
} Share;

/* One step from a block toward a root: a holder's stack, or the root's name. */
typedef struct {
    const Stack *stack;
    const char *type;          /* of a Python object, or NULL */
    const char *root, *module; /* `module` holds the root, if that is a variable */
    bool chain;                /* a list or tree of such holders */
} Hop;

enum { SPARK_POINTS = 8 };

typedef struct {
    Verdict verdict;
    const char *doubt; /* why it is inconclusive */
    const char *domain;
    bool handles, python_arenas, doubling;
    int device; /* -1 for none */
    const Stack *stack;
    int shared_frames; /* see Group */
    bool rolled_up;
    int stacks; /* how many distinct stacks it sums */
    Growth growth;
    double weight;  /* its gain as a share of its domain's level */
    GArray *shares; /* Share */
    double spark[SPARK_POINTS];

    bool has_holders;
    const char *type;  /* of the blocks themselves, if they are Python objects */
    GArray *held_by;   /* Hop */
    double held_share; /* of its bytes, kept along that path */
    double lost_bytes;
} Finding;

typedef struct {
    const char *text;
    bool incomplete; /* events are missing, so no pass can rest on this report */
} Warning;

typedef struct {
    Trace *trace;
    ReportOptions options;
    GPtrArray *processes;
    Process *main;       /* the one to show first */
    GPtrArray *findings; /* growing before inconclusive, then largest first */
    GArray *warnings;    /* Warning */
    bool judged;         /* some process ran long enough */
    bool sampled;
    double iterations;
} Report;

/* Fails if an option names something that the trace lacks. Does not take over `trace`. */
Report *report_build(Trace *trace, const ReportOptions *options);
void report_free(Report *report);

/* For a trace that is being watched: report_follow reads what is new, and judges again. */
Report *report_start(Trace *trace, const ReportOptions *options);
void report_follow(Report *report);

/* Whether the `domain` option lets this domain of the process through. */
bool report_shows(const Report *report, const Process *process, int domain);
/* In bytes, or in handles. */
double process_peak(const Process *process, int domain);
/* The arguments as valid UTF-8, ended by NULL. Free with g_strfreev. */
char **process_arguments(const Process *process);
/* "exited with 3", "killed by SIGKILL", "still running". */
const char *process_ending(const Process *process);

/* A sentence on memory that is high or rising while nothing live grows, or NULL. */
const char *report_retention(const Report *report, const Process **process);
/* The first warning that events are missing, or NULL if the report is complete. */
const char *report_gap(const Report *report);
/* What would let seep judge a run that was too short. */
const char *report_advice(const Report *report);
