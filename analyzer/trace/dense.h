/* Copies an ended image's file without its empty space. */
#pragma once

#include "trace/image.h"

/* NULL if the image is running or damaged. */
GString *dense_copy(Image *image);
