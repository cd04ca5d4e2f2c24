/* Finds the file that has a module's code or its debug information, here or from another machine.
 */
#pragma once

#include "trace/image.h"

#include <elfutils/libdwfl.h>

/* Where the traced machine's files are, or NULL. Set before the first module is opened. */
extern const char *module_sysroot;

/* A session that looks for debug files under the sysroot, in the usual folders, and at the servers
 * in DEBUGINFOD_URLS. With `is_quick`, it reads only the module's own file. */
Dwfl *files_session(bool is_quick);

/* Returns a descriptor for the very file that ran or for its debug file, and its path; or -1.
 * `exists` tells whether some other file is in its place. */
int files_open(const ModuleNote *note, char **path, bool *exists);

/* The paths under the sysroot whose files have the build ID that is in `head`, the first page
 * of a file. It changes that page. */
const GSList *files_that_begin_like(void *head, size_t size);

/* In hexadecimal; "" for none. */
const char *build_id_of(Elf *elf);
