/* A trace is private to the user who began it. A program that becomes another user is let in first,
 * by an entry in the folder's ACL, so that what it starts afterwards is recorded too. That user can
 * add files, and cannot list, read or remove the others. */
#pragma once

#include <sys/types.h>

/* Call before the change. Does nothing where it cannot work; the report then says what is missing.
 */
void access_grant(uid_t user);
