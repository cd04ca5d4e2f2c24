/* The os.descriptor domain. A descriptor's key is its number, so the next one to get that number
 * replaces one that was closed where no hook saw it. */
#pragma once

/* Each ignores a negative number, and does nothing in the child of a vfork. */
void descriptors_opened(int number, void *frame);
void descriptors_closing(int number);
void descriptors_closing_range(unsigned first, unsigned last);

/* Releases all that turn out to be closed. */
void descriptors_verify(void);
