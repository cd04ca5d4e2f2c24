/* Text for a terminal or a log: what the text report, `check`, `diff` and `watch` share. */
#pragma once

#include "report/model/report.h"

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

void put_warnings(Screen *screen, const Report *report);
/* On stderr. */
void print_warnings(const Report *report);
