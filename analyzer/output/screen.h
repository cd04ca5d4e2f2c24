/* Text for a terminal or a log: what the text report, `check`, `diff` and `watch` share. */
#pragma once

#include "model/report.h"

typedef struct {
    GString *out;
    bool colour;
    bool whole_stacks; /* every frame, not just those that tell the story */
    int width;
} Screen;

typedef enum { PLAIN, BOLD, DIM, RED, YELLOW, GREEN } Style;

/* Colour only if `stream` is a terminal and NO_COLOR is unset. NULL for a plain screen. */
Screen screen_for(FILE *stream);
/* Writes the text and frees it. */
void screen_flush(Screen *screen, FILE *stream);

/* Control characters in the result, other than the format's own final newlines, are escaped. */
void put(Screen *screen, Style style, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Breaks lines between words. */
void put_paragraph(Screen *screen, Style style, const char *sentence);

/* "+4.19 MB/iter", or per second where there are no marks. */
const char *growth_text(const Growth *growth, bool handles);
/* A frame's name without its C++ or Cython decoration. */
const char *brief_name(const Frame *frame);
/* "libm.so.6" and "_json.cpython-311-x86_64-linux-gnu.so" without their versions and tags. */
const char *module_name(const char *path);
/* "load_batch (train.py:31)": the user's frame, or else the first that has a name. */
const char *stack_summary(const Stack *stack);
/* "python train.py", cut to `width`. */
const char *command_text(const Process *process, int width);

void put_stack(Screen *screen, const Stack *stack);
/* `label` replaces the verdict if it is not NULL. */
void put_finding(Screen *screen, const Report *report, const Finding *finding, const char *label);
void put_warnings(Screen *screen, Report *report);
/* On stderr. */
void print_warnings(Report *report);
