/* The shim's side of the socket to `seep attach` (attach_protocol.h). */
#pragma once

#include "attach_protocol.h"

/* Returns the link to answer on, or a negative number if no true setup came in time. A file that
 * did not come is -1. */
long setup_receive(const Request *request, Setup *setup, int files[static SETUP_FILES]);
/* Closes the link. */
void setup_answer(long link, int error);

/* Points up to `most` of `settings` at the setup's. */
void setup_settings(Setup *setup, char **settings, int most);
