/* Joins the stages up: one file for each command.
 *
 * In:  the command's arguments, starting with its name.
 * Out: the exit status. */
#pragma once

#include "report/model/model.h"

int command_run(char **arguments);
int command_attach(char **arguments);
int command_inspect(char **arguments);
int command_report(char **arguments);
int command_check(char **arguments);
int command_diff(char **arguments);
int command_export(char **arguments);
int command_watch(char **arguments);
int command_mark(char **arguments);
int command_snapshot(char **arguments);

typedef struct {
    const char *operands, *summary;             /* for --help */
    const GOptionEntry *options, *more_options; /* either may be NULL */
    int least, most;                            /* how many operands */
    bool options_first;                         /* the first operand ends the options */
    const GOptionEntry *command_options; /* set if "-- COMMAND..." may replace the operands */
    const GOptionEntry *more_command_options;
} Syntax;

/* Parses the options, answers --help, and fails on bad usage. Returns the operands, ended by NULL.
 * A "--" before a command stays as the first of them. */
char **parse_arguments(char **arguments, const Syntax *syntax);

/* The options of every command that builds a report: --from, --to, --pid, --only, --except,
 * --domain, --suppress,
 * --skip, --harness, --sysroot and --all-frames. */
extern const GOptionEntry selection_options[];
ReportOptions selection(void);

/* A whole number from 0 up; `otherwise` for NULL. */
int need_count(const char *option, const char *typed, int otherwise);

/* For a trace that has just been recorded: prints the verdict in one line, and how to see more.
 * Then stores the names that the trace needs. */
void finish_recording(const char *folder, bool is_quiet);
