/* The report as JSON. docs/reference.md lists the fields. */
#pragma once

#include "report/model/report.h"

#include <jansson.h>

enum { JSON_SCHEMA = 1 };

/* `top` bounds the findings, and `most_sites` each process's sites; 0 for all. */
void json_write_report(FILE *out, const Report *report, guint top, guint most_sites);

/* The sites of each process that this needs. */
SiteQuery json_sites(const Process *process, guint most_sites);

/* New references. */
json_t *json_of_frame(const Frame *frame);
json_t *json_of_stack(const Stack *stack);
json_t *json_of_finding(const Finding *finding);
json_t *json_of_unexplained(const Report *report);
json_t *json_of_warnings(const Report *report);
/* null for NAN. */
json_t *json_of_number(double value);

/* Writes `value` compactly, and drops the reference. */
void json_write(FILE *out, json_t *value);
