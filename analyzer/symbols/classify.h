/* Whose code a frame is. Only the trace and the module's own names are asked, and never the
 * reader's disk, so a report reads the same on any machine. */
#pragma once

#include "symbols/frame.h"
#include "trace/image.h"

/* The IS_ flags that all of a module's frames have. */
unsigned classify_module(const ModuleNote *note);
unsigned classify_native(const Frame *frame, unsigned module_flags);
/* For a frame of the module whose name is not looked up. */
unsigned classify_unnamed(const ModuleNote *note);
unsigned classify_python(const char *file, const TraceHeader *header);

/* Whether a file, which may be NULL, is of C++'s or Rust's standard library. */
bool is_standard_source(const char *file);
/* Code that was compiled from text, and not typed at a prompt. */
bool is_generated_python(const Frame *frame);

/* For a frame in Ruby or JavaScript. */
unsigned classify_script(const char *file);
/* For a method as the JVM's perf map names it: "int Cache.load(int)". */
bool is_users_java(const char *name);
