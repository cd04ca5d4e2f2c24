/* Follows the descendants of a process, by looking through /proc. */
#pragma once

#include "base/base.h"

/* Seconds. A new process is likely to exec at once, and a brief one cannot leak for long. */
#define FAMILY_LEAST_AGE 0.2

typedef struct Family Family;

Family *family_new(int root);
void family_free(Family *family);

/* The IDs of those that have not been returned before, and are ready to be attached to. */
GArray *family_newcomers(Family *family);
/* Has one returned again, as it has started another program. */
void family_recall(Family *family, int pid);
/* Whether some are still too young to be returned. */
bool family_has_young(const Family *family);
