/* One domain of a report, in the formats of other tools. A format is a file of its own, a
 * declaration here, and a row in export.c. */
#pragma once

#include "report/model/report.h"

typedef struct {
    const Report *report;
    const char *domain;
    bool handles;
    GPtrArray *processes; /* those that have the domain, each with all its `sites` in it */
} Export;

typedef struct {
    const char *name;
    void (*write)(GString *out, const Export *export);
    bool is_timeline; /* it takes one process, and each site's levels over time */
} ExportFormat;

void massif_write(GString *out, const Export *export);
void pprof_write(GString *out, const Export *export);
void folded_write(GString *out, const Export *export);

/* NULL if no format has this name. */
const ExportFormat *export_format(const char *typed);
/* "massif, pprof or folded". */
const char *export_format_names(void);
