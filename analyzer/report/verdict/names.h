/* Naming a site is slow, so the verdict asks only about those that it must. */
#pragma once

#include "replay/history.h"
#include "symbols/frame.h"

typedef struct {
    const Stack *(*stack)(void *context, const Account *account);
    /* The number of the suppression that hides it, or 0. */
    guint (*suppression)(void *context, const Account *account);
    void *context;
    /* Whether it is of the code that runs the user's, such as a test runner. NULL if none does. */
    bool (*is_harnesses)(void *context, const Account *account);
} SiteNames;
