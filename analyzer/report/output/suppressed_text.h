/* What the suppressions hid, in words. */
#pragma once

#include "report/output/screen.h"

/* A sentence for each suppression and domain, as far as they fit. The caller frees the array. */
GPtrArray *suppressed_sentences(const Report *report);
void put_suppressed(Screen *screen, const Report *report);
