/* Domains as users name them. include/domains.h lists the domains. */
#pragma once

#include "base/base.h"
#include "domains.h"

/* Whether `name` is the domain `wanted`, or in that family: "cuda" matches "cuda.device". NULL
 * matches every domain. */
bool domain_matches(const char *wanted, const char *name);
/* Fails, naming `option`, unless `typed` could match a domain. */
void need_domain(const char *option, const char *typed);
/* `typed` in the letter case that a trace has. The result is interned. */
const char *domain_as_recorded(const char *typed);

/* It is no domain, but a budget or a baseline may name it. */
#define RESIDENT "resident"

/* Whether a domain counts what the kernel keeps: threads, descriptors or shared memory. */
bool domain_is_os(const char *name);
/* Whether it counts a GPU's objects or a pool's blocks; and whether it is a pool. */
bool domain_is_gpu_or_pool(const char *name);
static inline bool domain_is_pool(const char *name) { return domain_matches("pool", name); }
/* Whether it counts pages that have no block of their own: copies or fragments. No call records
 * those. */
static inline bool domain_is_of_pages(const char *name) {
    return domain_matches(domain_rows[ROW_COPIED].name, name) ||
           domain_matches(domain_rows[ROW_FRAGMENTS].name, name);
}
