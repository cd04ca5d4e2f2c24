/* Reads one unwind rule from a loaded object's .eh_frame. */
#pragma once

#include "site/rules.h"

/* `index` is the object's .eh_frame_hdr, or NULL. Gives STEP_GUESS where no rule is usable. */
Rule cfi_rule(const uint8_t *index, uintptr_t address);
/* Where the function, or the part of one, that holds `address` starts; 0 if that is unknown. */
uintptr_t cfi_function(const uint8_t *index, uintptr_t address);
/* Whether the code at `address` has made no frame yet, as at the start of a function. */
bool cfi_is_entry(const uint8_t *index, uintptr_t address);
