#include "image/ptracer.h"

#include "base/config.h"
#include "base/sys.h"

#include <string.h>
#include <sys/prctl.h>

/* The kernel cannot be asked for the ptracer, and a fork does not inherit it. */
PER_PROCESS static struct {
    long chosen;                  /* by the program; 0 for none */
    bool has_chosen, has_offered; /* at any time in this image */
    char variable[sizeof PTRACER_VARIABLE + 24];
} own;

static bool is_taken(void) {
    if (LOAD(own.has_chosen)) return LOAD(own.chosen);
    const char *earlier = environment_get(config.variables, PTRACER_VARIABLE);
    return earlier && strcmp(earlier, text_number((char[24]){0}, sys_own_pid)) == 0;
}

static void name_unless_taken(long reader) {
    if (is_taken()) return;
    STORE(own.has_offered, true);
    sys(prctl, PR_SET_PTRACER, reader);
    /* Another thread may have chosen meanwhile. */
    long chosen = LOAD(own.chosen);
    if (chosen) sys(prctl, PR_SET_PTRACER, chosen);
}

void ptracer_offer(long reader) {
    STORE(config.reader, reader);
    if (reader) name_unless_taken(reader);
}

void ptracer_withdraw(void) {
    if (LOAD(config.reader)) name_unless_taken(0);
    STORE(config.reader, 0);
}

void ptracer_chosen(long ptracer) {
    text_join(own.variable, sizeof own.variable, PTRACER_VARIABLE "=",
              text_number((char[24]){0}, ptracer ? sys_own_pid : 0), NULL);
    STORE(own.chosen, ptracer);
    STORE(own.has_chosen, true);
    /* seep's offer may have overtaken the choice, or may stand again now that there is none. */
    if (LOAD(own.has_offered)) sys(prctl, PR_SET_PTRACER, ptracer ?: (long)LOAD(config.reader));
}

char *ptracer_variable(void) { return LOAD(own.has_chosen) ? own.variable : NULL; }
