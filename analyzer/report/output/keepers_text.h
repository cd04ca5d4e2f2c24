/* Keepers (base/keeper.h), as lines of text and as JSON. */
#pragma once

#include "base/keeper.h"
#include "report/output/screen.h"

#include <jansson.h>

/* The first `most` that matter, a line each. */
void put_keepers(Screen *screen, const GArray *keepers, guint most);
/* "+1.2 MB/s", "-80 B/s" or "level". */
const char *signed_rate(double bytes_per_second);

json_t *json_of_keepers(const GArray *keepers, guint most);
json_t *json_of_type_totals(const GArray *types, guint most);
