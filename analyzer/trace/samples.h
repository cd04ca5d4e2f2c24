/* What `seep run` saw of an image from outside, kept beside its trace file as lines of text.
 * docs/trace-format.md has the layout. */
#pragma once

#include "trace/image.h"

#define SAMPLES_FILE_HEADER "seep samples 2\n"

void samples_put_observation(GString *out, const Observation *observation);
void samples_put_pages(GString *out, const PageSample *sample);
void samples_put_area(GString *out, const AreaSample *area);

/* Adds the lines that are new to the image's `observations`, `page_samples` and `areas`. */
void samples_read(Image *image);
