#include "trace/domain_names.h"

#include "base/sys.h"
#include "trace_format.h"

#include <string.h>

enum { NAMED = TRACE_MAX_DOMAINS - DOMAIN_FIRST_NAMED };

static struct {
    uint64_t hash;
    bool written;
    char name[TRACE_MAX_LABEL];
} domains[TRACE_MAX_DOMAINS];

int domain_number(const char *prefix, const char *name) {
    char whole[TRACE_MAX_LABEL];
    text_join(whole, sizeof whole, prefix, name, NULL);
    uint64_t hash = XXH3_64bits(whole, strlen(whole)) | 1;
    for (uint64_t probe = 0; probe < NAMED; probe++) {
        int domain = DOMAIN_FIRST_NAMED + (int)(((hash >> 1) + probe) % NAMED);
        if (!LOAD(domains[domain].hash)) SWAP_IF(domains[domain].hash, 0, hash);
        if (LOAD(domains[domain].hash) != hash) continue;
        if (!LOAD(domains[domain].written)) {
            /* Threads that race here all write the same bytes. */
            memcpy(domains[domain].name, whole, strlen(whole) + 1);
            STORE(domains[domain].written, true);
        }
        return domain;
    }
    return -1;
}

const char *domain_name(int domain) { return domains[domain].name; }
