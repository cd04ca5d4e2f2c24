/* Julia's frames, as its own stack traces show them. */
#include "symbols/internal.h"

#include "base/format.h"

#include <string.h>

/* Julia numbers its functions as it compiles them, and so differently in each process. The groups
 * are the symbol without that number, and the function. */
#define COMPILED_SYMBOL "^((?:julia|jfptr|japi[13]|jlcapi|jlplt|j)_(.+))_[0-9]+$"

/* Base's files have no folder of their own. A package is in DEPOT/packages/NAME/VERSION. */
#define INSTALLED_FILE "^[^/]|/julia/(base|stdlib)/|/packages/[^/]+/[[:alnum:]]{5}/"

static const char *group(const GMatchInfo *match, int number) {
    g_autofree char *found = g_match_info_fetch(match, number);
    return g_intern_string(found);
}

static unsigned flags_of(const Frame *frame) {
    /* The first only passes arguments on, and the second has the constructors of arrays. */
    if (g_str_has_prefix(frame->symbol, "jfptr_") || g_str_equal(base_name(frame->file), "boot.jl"))
        return IS_PLUMBING;
    bool is_installed = regex_finds(MATCH_CASE INSTALLED_FILE, frame->file);
    return IS_SCRIPT | (is_installed ? 0 : IS_USER);
}

bool is_julia_source(const char *file) { return file && g_str_has_suffix(file, ".jl"); }

bool julia_frame(Frame *frame) {
    bool has_source = is_julia_source(frame->file);
    if (!frame->symbol || (frame->module && !has_source && !g_str_has_prefix(frame->symbol, "jf")))
        return false;
    g_autoptr(GMatchInfo) match = NULL;
    if (g_regex_match(regex_for(MATCH_CASE COMPILED_SYMBOL), frame->symbol, 0, &match))
        frame->symbol = group(match, 1), frame->function = group(match, 2);
    else if (!has_source)
        return false;
    else if (g_str_has_suffix(frame->symbol, ";")) /* an inlined call */
        frame->function = intern_text(frame->symbol, (gssize)strlen(frame->symbol) - 1);
    frame->flags = has_source ? flags_of(frame) : IS_PLUMBING;
    return true;
}
