/* A report needs the files that a process has mapped, and finds them by their paths. In a container
 * those lead elsewhere, and on any host a file may have been upgraded since. Such files are held
 * open while the process lives, and those that its stacks run through are copied beside its trace.
 */
#pragma once

typedef struct Copies Copies;

Copies *copies_new(int pid);
void copies_free(Copies *copies);

/* Looks for new ones, unless it has just done so. */
void copies_hold(Copies *copies);
void copies_write(Copies *copies, const char *image_path);
