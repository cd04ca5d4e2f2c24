/* Words as users type them, for both flags and SEEP_ variables. Uses no locale and no heap, because
 * the shim reads its variables before libc is ready. */
#pragma once

#include "sizes.h"

#include <stdbool.h>

static inline int ascii_lower(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }

/* Whether `typed` is `word`, whatever its letter case and the white space around it. */
static inline bool is_word(const char *typed, const char *word) {
    for (typed = skip_blanks(typed); *word; typed++, word++)
        if (ascii_lower(*typed) != ascii_lower(*word)) return false;
    return !*skip_blanks(typed);
}

/* 1 for on, 0 for off, and -1 for neither. */
static inline int parse_switch(const char *typed) {
    static const char *const words[] = {"0", "1", "no", "yes", "off", "on", "false", "true"};
    for (unsigned i = 0; i < sizeof words / sizeof *words; i++)
        if (is_word(typed, words[i])) return (int)(i % 2);
    return -1;
}
