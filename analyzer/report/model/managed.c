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
} Managed;

static const Managed runtimes[] = {
    {MODULE_V8,
     {"v8::internal::MemoryAllocator::", "v8::internal::PagedSpace", "v8::internal::SemiSpace"},
     "JavaScript's own heap",
     "To see which objects, start node with --heapsnapshot-signal=SIGUSR2, send it that signal "
     "twice, "
     "and compare the two files in Chrome's developer tools.",
     "AllocateExternalBackingStore",
     "node --perf-basic-prof --interpreted-frames-native-stack"},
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
    FOR_EACH (Finding, finding, verdicts->findings) advise_on_rust(finding);
    for (const Managed *runtime = runtimes; runtime < runtimes + G_N_ELEMENTS(runtimes);
         runtime++) {
        if (!(flags & runtime->module_flag)) continue;
        FOR_EACH (Finding, finding, verdicts->findings) advise(runtime, finding);
        Finding *unexplained = verdicts->resident_check.unexplained;
        if (unexplained)
            unexplained->runtime_advice =
                g_intern_string(text("This may be %s, whose objects seep does not see. %s",
                                     runtime->heap, runtime->next_step));
    }
}
