/* Follows the descendants of a process, by looking through /proc. */
#pragma once

#include "base/base.h"

typedef struct Family Family;

Family *family_new(int root);
void family_free(Family *family);

/* The IDs of those that have not been returned before, and are ready to be attached to. */
GArray *family_newcomers(Family *family);
/* Has one returned again, as it has started another program. */
void family_recall(Family *family, int pid);
/* Whether some are still too young to be returned. */
bool family_has_young(const Family *family);
