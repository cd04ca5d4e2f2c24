/* The shim's side of the socket to `seep attach` (attach_protocol.h). */
#pragma once

#include "attach_protocol.h"

/* Returns the link to answer on, or a negative number if no true order came in time. A file that
 * did not come is -1. */
long order_receive(const Summons *summons, Order *order, int files[static ORDER_FILES]);
/* Closes the link. */
void order_answer(long link, int error);

/* Points up to `most` of `settings` at the order's. */
void order_settings(Order *order, char **settings, int most);
