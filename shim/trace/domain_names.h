/* Numbers the domains other than heap and mmap. Lock-free; a forked child keeps them. */
#pragma once

#include "domains.h"

#include <stdbool.h>

enum { NO_DOMAIN = -1 };

/* The domain whose name is that of `row` followed by `member`, or NO_DOMAIN past the limit. */
int domain_number(enum domain_row row, const char *member);
/* "" for heap and mmap. */
const char *domain_name(int domain);
bool domain_counts_handles(int domain);
