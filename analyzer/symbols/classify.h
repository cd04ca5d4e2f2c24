/* Tells the user's code from installed libraries and from plumbing, by where it lives. */
#pragma once

#include "symbols/frame.h"
#include "trace/image.h"

/* The flags that a module's frames start from. `path` is where its file would be on this machine.
 */
unsigned classify_module(const ModuleNote *note, const char *path);
unsigned classify_native(const Frame *frame, unsigned module_flags);
unsigned classify_python(const char *file);
/* Compiled from text, as by exec or `python -c`, and not typed at a prompt. */
bool is_generated_python(const Frame *frame);
