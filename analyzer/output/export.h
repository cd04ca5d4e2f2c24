/* One domain of a report, in the formats of other tools. */
#pragma once

#include "model/sites.h"

typedef struct {
    const Process *process;
    int domain;
    GPtrArray *sites;
} ExportPart;

typedef struct {
    const Report *report;
    const char *domain;
    bool handles;
    GArray *parts; /* ExportPart: one for each process that has the domain */
} Export;

/* As of the report's `at` option: bytes, or handles. */
static inline int64_t export_live(const Export *export, const Site *site) {
    return export->handles ? site->live_blocks : site->live_bytes;
}

/* Takes one process, and needs the report's `history` option. */
void massif_write(GString *out, const Export *export);
void pprof_write(GString *out, const Export *export);
void folded_write(GString *out, const Export *export);
