/* Runs the earlier stages over a trace, and gathers what they make.
 *
 * In:  a trace, and what the user chose of it.
 * Out: a Report (report.h). */
#pragma once

#include "report/model/report.h"
#include "symbols/suppress.h"
#include "trace/trace.h"

typedef struct {
    Moment at, from, to;
    int pid;               /* 0 for all */
    char **only, **except; /* names of programs or scripts, ended by NULL; or NULL */
    const char *domain;    /* a name, or the part before a dot; NULL for all */
    const Suppressions *suppressions;
    char **harness;  /* the packages that run the user's code, ended by NULL; or NULL */
    bool wants_kept; /* see gains.c */
    bool all_frames;
    bool all_sites;    /* the sites of any process may be named, and not just the main one's */
    bool charts_sites; /* keep each site's level at every chart time */
    bool progress;
} ReportOptions;

/* A report in the making, with the trace still open behind it. */
typedef struct Analysis Analysis;

/* Both take over `trace`. The first reads all of it, and fails if an option names something that
 * it lacks. The second is for a trace that is being watched, and reads nothing yet. */
Analysis *analysis_run(Trace *trace, const ReportOptions *options);
Analysis *analysis_start(Trace *trace, const ReportOptions *options);
/* After analysis_start: reads what is new, and judges again. */
void analysis_follow(Analysis *analysis);

const Report *analysis_report(const Analysis *analysis);
/* Replaces the process's `sites`. */
void analysis_name_sites(Analysis *analysis, const Process *process, SiteQuery query);

/* Closes the trace, frees the analysis, and hands the report over. */
Report *analysis_finish(Analysis *analysis);
