#include "trace/domain_names.h"

#include "base/sys.h"
#include "trace_format.h"

#include <string.h>

enum { NAMED = TRACE_MAX_DOMAINS - DOMAIN_FIRST_NAMED };

static struct {
    uint64_t hash;
    bool written, counts_handles;
    char name[TRACE_MAX_LABEL];
} domains[TRACE_MAX_DOMAINS];

int domain_number(enum domain_row row, const char *member) {
    char whole[TRACE_MAX_LABEL];
    text_join(whole, sizeof whole, domain_rows[row].name, member, NULL);
    uint64_t hash = XXH3_64bits(whole, strlen(whole)) | 1;
    for (uint64_t probe = 0; probe < NAMED; probe++) {
        int domain = DOMAIN_FIRST_NAMED + (int)(((hash >> 1) + probe) % NAMED);
        if (!LOAD(domains[domain].hash)) SWAP_IF(domains[domain].hash, 0, hash);
        if (LOAD(domains[domain].hash) != hash) continue;
        if (!LOAD(domains[domain].written)) {
            /* Threads that race here all write the same bytes. */
            memcpy(domains[domain].name, whole, strlen(whole) + 1);
            domains[domain].counts_handles = domain_rows[row].unit == UNIT_HANDLES;
            STORE(domains[domain].written, true);
        }
        return domain;
    }
    return NO_DOMAIN;
}

const char *domain_name(int domain) { return domains[domain].name; }

bool domain_counts_handles(int domain) { return domains[domain].counts_handles; }
