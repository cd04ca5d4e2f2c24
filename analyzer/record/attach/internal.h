/* What the files of this folder offer one another. Each one's opening comment says what it is for.
 */
#pragma once

#include "base/base.h"
#include "record/attach/injection.h"
#include "record/attach/listener.h"

#include <linux/filter.h>

/* ---- borrow.c ---- */

/* Tries for so many seconds. Returns NULL once the injection has begun, or else why it has not. */
const char *borrow_thread(const Target *target, double patience, FillInjection *fill,
                          void *context);

/* ---- bpf.c ---- */

/* Whether it could kill or trap that system call, with any arguments. */
bool bpf_could_kill(const struct sock_filter *code, size_t length, uint32_t number);

/* ---- load.c ---- */

/* Has it load the shim at `path`, which then sleeps. Returns NULL, or the cause and the remedy. */
const char *load_shim(Target *target, const Listener *listener, const char *path);

/* Has its shim look at the wake flag, as a hook would. Returns as borrow_thread does. */
const char *load_nudge(const Target *target, double patience);

/* ---- patches.c ---- */

/* Stops its threads for a moment, if its shim has patches waiting. The shim warns of any that are
 * left. */
void patches_write_waiting(const Target *target);
