/* A *harness* is the Python packages that run the user's code, such as pytest or a notebook's
 * kernel. What they make and keep by themselves is not the user's leak. */
#include "report/model/internal.h"

#include "symbols/classify.h"

#include <string.h>

/* Objects that the interpreter reuses are at most this large, without their storage. */
enum { LARGEST_REUSED = 256 };

/* By the name of a folder or a module in its path. */
static bool is_in_harness(char *const *harness, const Frame *frame) {
    for (; *harness; harness++) {
        size_t length = strlen(*harness);
        for (const char *at = frame->file; at && (at = strchr(at, '/')); at++)
            if (strncmp(at + 1, *harness, length) == 0 &&
                (at[1 + length] == '/' || g_str_equal(at + 1 + length, ".py")))
                return true;
    }
    return false;
}

/* The standard library works for whoever calls it. */
static bool runs_harness(char *const *harness, const Stack *stack) {
    for (int i = 0; i < stack->depth; i++) {
        const Frame *frame = stack->frames[i];
        if (frame->flags & IS_EVENT_LOOP) return false;
        if (frame->flags & IS_PYTHON && (frame->flags & IS_USER || frame_package(frame)))
            return is_in_harness(harness, frame);
    }
    return false;
}

/* Native code that keeps what a harness's helper has passed on from the user, as setenv does. */
static bool is_on_users_behalf(const Stack *stack) {
    int maker = stack_maker(stack), user = stack_user_frame(stack);
    return maker >= 0 && !(stack->frames[maker]->flags & (IS_PYTHON | IS_INTERPRETER)) &&
           user >= 0 && stack->frames[user]->flags & IS_PYTHON &&
           !is_generated_python(stack->frames[user]);
}

bool harness_made(const Recorded *recorded, uint32_t site) {
    const Stack *stack = namer_stack(recorded->namer, site, false);
    return runs_harness(recorded->options->harness, stack) && !is_on_users_behalf(stack);
}

static bool made_by_harness(const Recorded *recorded, const Finding *finding) {
    FOR_EACH_VALUE (uint32_t, site, finding->sites)
        if (!harness_made(recorded, *site)) return false;
    return finding->sites->len;
}

/* A reused object has the stack of an earlier one, so only its container tells whose it is. */
static bool is_harnesses(const Recorded *recorded, const Finding *finding) {
    const Growth *growth = &finding->growth;
    bool is_reused = finding->is_reused && growth->live <= LARGEST_REUSED * growth->live_blocks;
    if (finding->lost_bytes > growth->live / 2) return false;
    if (!finding->keeping_site) return made_by_harness(recorded, finding);
    const Stack *compactor = namer_stack(recorded->namer, finding->keeping_site, false);
    return runs_harness(recorded->options->harness, compactor) &&
           (is_reused || made_by_harness(recorded, finding));
}

void skip_harness(Recorded *recorded) {
    GPtrArray *findings = recorded->verdicts.findings;
    for (guint i = findings->len; i--;)
        if (is_harnesses(recorded, findings->pdata[i])) g_ptr_array_remove_index(findings, i);
}
