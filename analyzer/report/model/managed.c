/* Says so when what grows is a runtime's own heap, whose objects never pass through malloc; and
 * what would name the code behind a runtime's native memory. */
#include "report/model/internal.h"

#include "base/format.h"

#include <string.h>

typedef struct {
    unsigned module_flag;
    const char *heap_code[4]; /* a function that maps its heap has one of these in its name */
    const char *heap, *next_step;
    /* The function by which the program takes native memory, and the flags that name its callers.
     */
    const char *native_code, *flags;
    /* Where only a full collection frees such memory once it is old: the code that takes it, and
     * that of the collection, and how to bring one about. */
    const char *collected_code, *collection_code, *how_to_collect;
} Managed;

static const Managed runtimes[] = {
    {MODULE_V8,
     {"v8::internal::MemoryAllocator::", "v8::internal::PagedSpace", "v8::internal::SemiSpace"},
     "JavaScript's own heap",
     "To see which objects, start node with --heapsnapshot-signal=SIGUSR2, send it that signal "
     "twice, "
     "and compare the two files in Chrome's developer tools.",
     "AllocateExternalBackingStore",
     "node --perf-basic-prof --interpreted-frames-native-stack",
     "ArrayBufferAllocator::Allocate",
     "MarkCompactCollector::",
     "Run it for longer, or start node with --expose-gc and call gc() now and then."},
    {MODULE_JVM,
     {"G1CollectedHeap::", "HeapRegionManager::", "PSOldGen::", "CardGeneration::"},
     "Java's own heap",
     "To see which objects, run jcmd PID GC.class_histogram twice. It may only be filling up to "
     "-Xmx.",
     "Unsafe_AllocateMemory",
     "java -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -Xcomp "
     "-XX:TieredStopAtLevel=1 -XX:-Inline"},
};

static bool stack_mentions(const Stack *stack, const char *words) {
    for (int i = 0; words && i < stack->depth; i++)
        if (stack->frames[i]->function && strstr(stack->frames[i]->function, words)) return true;
    return false;
}

static bool maps_its_heap(const Managed *runtime, const Finding *finding) {
    if (g_str_equal(finding->domain, "heap")) return false;
    for (size_t i = 0; i < G_N_ELEMENTS(runtime->heap_code); i++)
        if (stack_mentions(finding->stack, runtime->heap_code[i])) return true;
    return false;
}

static bool names_generated_code(const Stack *stack) {
    for (int i = 0; i < stack->depth; i++)
        if (!stack->frames[i]->module && stack->frames[i]->function &&
            stack->frames[i] != cut_frame())
            return true;
    return false;
}

static void advise(const Managed *runtime, Finding *finding) {
    if (maps_its_heap(runtime, finding))
        finding->runtime_advice = g_intern_string(text(
            "This is %s, whose objects seep does not see. %s", runtime->heap, runtime->next_step));
    else if (stack_mentions(finding->stack, runtime->native_code) &&
             !names_generated_code(finding->stack))
        finding->runtime_advice = g_intern_string(
            text("To see your own function here, record again with: %s", runtime->flags));
}

static bool has_collected(const Managed *runtime, const Recorded *recorded, Period period) {
    const History *history = recorded->history;
    FOR_EACH_VALUE (Calls, calls, history->calls) {
        double time =
            AT(Bucket, history->buckets, MIN(calls->first, history->buckets->len - 1)).end;
        uint32_t site = AT(Account, history->accounts, calls->account).site;
        if (time >= period.start && time <= period.end &&
            stack_mentions(namer_stack(recorded->namer, site, true), runtime->collection_code))
            return true;
    }
    return false;
}

/* Where the program lets go of many of a site's blocks, the rest may only have outlived the small
 * collections. */
static void doubt_garbage(const Managed *runtime, const Recorded *recorded, Finding *finding) {
    if (finding->evidence.trend != VERDICT_GROWING || !finding->sites->len ||
        finding->growth.live_blocks > finding->allocations / 2 ||
        !stack_mentions(namer_stack(recorded->namer, AT(uint32_t, finding->sites, 0), true),
                        runtime->collected_code) ||
        has_collected(runtime, recorded,
                      (Period){(finding->start + finding->end) / 2, finding->end}))
        return;
    finding->evidence.other_cause = "no full collection ran meanwhile, so it may be garbage";
    finding->evidence.other_remedy = runtime->how_to_collect;
}

static bool is_rubys_own(const Recorded *recorded, const Finding *finding) {
    const Stack *stack = namer_stack(recorded->namer, AT(uint32_t, finding->sites, 0), true);
    const ModuleNote *maker = stack->depth && stack->frames[0]->module
                                  ? namer_module(recorded->namer, stack->frames[0]->module)
                                  : NULL;
    return maker && maker->flags & MODULE_RUBY && stack_has(stack, IS_SCRIPT);
}

/* Ruby lets tens of megabytes of garbage pile up, and may sweep it only when the next collection
 * begins. So the early part of a rise must have outlived two. A compacted run was long, and no
 * longer says when they were. */
static void doubt_rubys_garbage(const Recorded *recorded, Finding *finding) {
    const Image *image = recorded->image;
    double early = finding->start + MINOR_SHARE * (finding->end - finding->start);
    if (finding->evidence.trend != VERDICT_GROWING || !finding->sites->len ||
        image->compacted_ticks ||
        image_seconds(image, (double)image->last_collections[0]) >= early ||
        !is_rubys_own(recorded, finding))
        return;
    finding->evidence.other_cause = "Ruby has hardly collected meanwhile, so it may be garbage";
    finding->evidence.other_remedy = "Run it for longer, or call GC.start now and then.";
}

static void advise_on_rust(Finding *finding) {
    int user = stack_user_frame(finding->stack);
    const Frame *frame = user < 0 ? NULL : finding->stack->frames[user];
    if (frame && !frame->line && frame_is_rust(frame))
        finding->runtime_advice =
            "Building with -g, or with debug = true in Cargo's profile, would give lines.";
}

void advise_on_runtimes(const Recorded *recorded, const Verdicts *verdicts) {
    TEXT_SCOPE;
    unsigned flags = image_module_flags(recorded->image);
    FOR_EACH (Finding, finding, verdicts->findings) {
        advise_on_rust(finding);
        if (flags & MODULE_RUBY) doubt_rubys_garbage(recorded, finding);
    }
    for (const Managed *runtime = runtimes; runtime < runtimes + G_N_ELEMENTS(runtimes);
         runtime++) {
        if (!(flags & runtime->module_flag)) continue;
        FOR_EACH (Finding, finding, verdicts->findings)
            advise(runtime, finding), doubt_garbage(runtime, recorded, finding);
        Finding *unexplained = verdicts->resident_check.unexplained;
        if (unexplained)
            unexplained->runtime_advice =
                g_intern_string(text("This may be %s, whose objects seep does not see. %s",
                                     runtime->heap, runtime->next_step));
    }
}
