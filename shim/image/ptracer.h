/* Under Yama, only an ancestor may read a process, unless that names a *ptracer*. It can name only
 * one, so the program's own choice comes before seep's. */
#pragma once

/* Lets that process and its descendants take snapshots, if the program has named no ptracer. */
void ptracer_offer(long reader);
void ptracer_withdraw(void);

/* Call once the kernel has taken the program's own PR_SET_PTRACER. */
void ptracer_chosen(long ptracer);

/* A ptracer outlives an exec. This variable then tells the next image of it; NULL if there is none.
 */
#define PTRACER_VARIABLE "SEEP_PTRACER_OF"
char *ptracer_variable(void);
