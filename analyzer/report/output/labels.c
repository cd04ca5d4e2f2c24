#include "report/output/labels.h"

#include "base/area_names.h"
#include "base/domain_names.h"
#include "base/format.h"
#include "base/paths.h"

#include <inttypes.h>
#include <libiberty/libiberty.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PLACE_WIDTH = 28 };

const char *growth_text(const Growth *growth, bool handles) {
    const char *about = growth_is_estimate(growth) ? "about " : "";
    if (growth->kept > 0) return text("%s+%s", about, format_bytes(growth->kept));
    bool marked = !isnan(growth->per_iteration);
    const char *amount =
        format_amount(marked ? growth->per_iteration : growth->per_second, handles);
    return text("%s+%s/%s%s", about, amount, marked ? "iter" : "s",
                growth->error > 0 ? text(" ±%.0f%%", 100 * growth->error) : "");
}

const char *verdict_label(const Finding *finding) {
    return finding->verdict == VERDICT_GROWING ? "GROWING"
           : finding->growth.kept > 0          ? "KEPT"
                                               : "INCONCLUSIVE";
}

const char *mapping_text(const Mapping *mapping) {
    if (mapping->stack)
        return mapping->stack->depth
                   ? text("%s, from %s", mapping->name, stack_summary(mapping->stack))
                   : mapping->name;
    return g_str_equal(mapping->name, AREA_ANONYMOUS) ? AREA_ANONYMOUS
               " that no recorded call mapped"
                                                      : mapping->name;
}

const char *finding_place(const Finding *finding) {
    if (finding->page_cause && !finding->stack->depth)
        return finding->line                            ? frame_summary(finding->line)
               : g_str_equal(finding->domain, "copied") ? "inherited pages"
                                                        : "free pages";
    if (finding->mappings[0].name) return mapping_text(finding->mappings);
    return finding->stack->depth || !g_str_equal(finding->domain, RESIDENT)
               ? stack_summary(finding->stack)
               : "memory that seep does not record";
}

/* A cost is shown if headers and rounding add this share. */
#define NOTABLE_OVERHEAD 0.5

static void add_page_remarks(GPtrArray *remarks, const Finding *finding) {
    const Growth *growth = &finding->growth;
    if (finding->page_cause) g_ptr_array_add(remarks, (char *)finding->page_cause);
    if (growth->limit > growth->live && finding->verdict == VERDICT_GROWING)
        g_ptr_array_add(
            remarks,
            (char *)text("It will end at %s at most, once %s copied all that %s inherited.",
                         format_bytes(growth->limit),
                         finding->shares->len > 1 ? "the workers have" : "the worker has",
                         finding->shares->len > 1 ? "they" : "it"));
    if (finding->page_remedy) g_ptr_array_add(remarks, (char *)finding->page_remedy);
    Growth cost = {growth->per_second * (1 + growth->overhead),
                   growth->per_iteration * (1 + growth->overhead)};
    if (growth->overhead >= NOTABLE_OVERHEAD && finding->verdict == VERDICT_GROWING)
        g_ptr_array_add(remarks,
                        (char *)text("With the allocator's headers and rounding, it costs %s.",
                                     growth_text(&cost, false) + strlen("+")));
}

GPtrArray *finding_remarks(const Report *report, const Finding *finding) {
    GPtrArray *remarks = g_ptr_array_new();
    add_page_remarks(remarks, finding);
    if (finding->runtime_advice) g_ptr_array_add(remarks, (char *)finding->runtime_advice);
    const Phase *loops = &report->main->workload.loops;
    double margin = (loops->end - loops->start) / 8;
    if (report->judged && !finding->growth.kept &&
        (fabs(finding->start - loops->start) > margin || fabs(finding->end - loops->end) > margin))
        g_ptr_array_add(
            remarks, (char *)text("It grew from %s.", format_span(finding->start, finding->end)));
    if (finding->is_inferred)
        g_ptr_array_add(
            remarks, (char *)text("Iterations are inferred: %s%s.", format_count(finding->passes),
                                  finding->pass_line ? text(", of the loop around %s",
                                                            frame_summary(finding->pass_line))
                                                     : ""));
    if (growth_is_estimate(&finding->growth))
        g_ptr_array_add(remarks,
                        "Its figures are estimates, as only a sample of this line's objects was "
                        "recorded. --python-objects records each one.");
    if (finding->holder_advice && !finding->has_holders)
        g_ptr_array_add(remarks, (char *)finding->holder_advice);
    if (finding->holder_limit) g_ptr_array_add(remarks, (char *)finding->holder_limit);
    if (finding->unseen_share > 0)
        g_ptr_array_add(
            remarks,
            (char *)text(
                "%.0f%% of it is resident memory that grows in step with these blocks: %s.",
                100 * finding->unseen_share, report->unexplained->doubt));
    if (finding->doubling)
        g_ptr_array_add(remarks, "It grows in ever larger steps, as a resized buffer does; the "
                                 "rate is how fast it fills.");
    if (finding->cache_of)
        g_ptr_array_add(
            remarks,
            (char *)text("This may be only the cache behind %s, which says who keeps its blocks.",
                         finding->cache_of));
    if (finding->python_arenas)
        g_ptr_array_add(remarks, "These are arenas of small Python objects. Record with "
                                 "--python-objects to see which line makes them.");
    if (finding->bytes_each > 0)
        g_ptr_array_add(
            remarks,
            (char *)text(
                "Each keeps a stack of %s until it is joined or detached: %s/s of address space.%s",
                format_bytes(finding->bytes_each), format_bytes(finding_bytes_per_second(finding)),
                report->resident_growth
                    ? text(" Resident memory grows by %s/s.",
                           format_bytes(report->resident_growth->growth.per_second))
                    : ""));
    for (const Mapping *mapping = finding->mappings;
         mapping < finding->mappings + MOST_MAPPINGS && mapping->name; mapping++)
        g_ptr_array_add(remarks,
                        (char *)text("It grows by %s/s in %s.", format_bytes(mapping->per_second),
                                     mapping_text(mapping)));
    if (finding == report->unexplained) {
        g_ptr_array_add(remarks, (char *)text("Likely cause: %s.", finding->doubt));
        g_ptr_array_add(remarks, (char *)finding->remedy);
    } else if (finding->verdict != VERDICT_GROWING && finding->page_cause) {
        g_ptr_array_add(remarks, "It is not rising steadily, so it fails no check.");
    } else if (finding->verdict != VERDICT_GROWING && report->judged &&
               (!finding->growth.kept || finding_is_garbage(finding)))
        g_ptr_array_add(remarks,
                        (char *)text("Unsure, because %s. %s", finding->doubt, finding->remedy));
    return remarks;
}

const char *module_name(const char *path) {
    const char *name = base_name(path), *tag = strstr(name, ".cpython-"),
               *suffix = strstr(name, ".so");
    return suffix ? text("%.*s.so", (int)((tag && tag < suffix ? tag : suffix) - name), name)
                  : name;
}

/* Cython writes a.b.C.f as __pyx_pw_1a_1b_1C_7f, where the last number only counts functions.
 * Gives "C.f". */
static const char *from_cython(const char *name) {
    if (!g_str_has_prefix(name, "__pyx_pw_") && !g_str_has_prefix(name, "__pyx_pf_")) return name;
    const char *at = name + strlen("__pyx_pw_"), *scope = "";
    for (char *rest; g_ascii_isdigit(*at);) {
        size_t length = strtoul(at, &rest, 10);
        at = rest;
        if (length >= strlen(at) || at[length] != '_' || !g_ascii_isdigit(at[length + 1])) break;
        scope = text("%.*s.", (int)length, at);
        at += length + 1;
    }
    return *scope && *at ? text("%s%s", scope, at) : name;
}

const char *brief_name(const Frame *frame) {
    if (!frame->function && frame->module)
        return text("%s+0x%" PRIx64, module_name(frame->module), frame->offset);
    if (frame->flags & IS_SCRIPT && !frame->module && !frame->symbol && frame->function)
        return frame->function;
    return from_cython(short_function(frame_name(frame)));
}

/* Generated code can have a whole sentence for a file name. */
const char *brief_place(const Frame *frame) {
    if (!frame->file || *frame->file != '<' || !frame->line) return frame_place(frame);
    return text("%s:%d", shortened(frame->file, PLACE_WIDTH), frame->line);
}

const char *frame_summary(const Frame *frame) {
    /* In the user's own code an offset can be looked up, and tells one place from the next. */
    if (!frame->function && frame->module && !(frame->flags & IS_USER))
        return module_name(frame->module);
    const char *name = brief_name(frame);
    if (frame->file && g_str_equal(name, "<module>")) return brief_place(frame);
    if (frame->file) return text("%s (%s)", name, brief_place(frame));
    return frame->function && frame->module ? text("%s (%s)", name, module_name(frame->module))
                                            : name;
}

const char *stack_summary(const Stack *stack) {
    int user = stack_user_frame(stack), maker = MAX(stack_maker(stack), 0);
    if (!stack->depth) return "an unknown stack";
    /* An offset says less than a name in the same library. */
    for (int i = maker; i < stack->depth && !stack->frames[maker]->function &&
                        stack->frames[i]->module == stack->frames[maker]->module;
         i++)
        if (frame_tells(stack->frames[i])) maker = i;
    const Frame *made = stack->frames[maker];
    if (user > maker)
        return text("%s, in %s", frame_summary(stack->frames[user]), frame_summary(made));
    const Frame *caller = maker + 1 < stack->depth ? stack->frames[maker + 1] : NULL;
    bool is_helper = made->flags & IS_INLINED && caller && frame_tells(caller) &&
                     !g_str_equal(caller->function, "main");
    return is_helper ? text("%s, in %s", frame_summary(caller), frame_summary(made))
                     : frame_summary(made);
}

/* A Python object is known by a Python line: the user's, or else a library's. */
static const char *object_text(const Hop *hop) {
    const Stack *stack = hop->stack;
    const Frame *line = own_line(stack);
    if (line && !line->file) line = NULL;
    for (int i = 0; !line && i < stack->depth; i++)
        if (stack->frames[i]->flags & IS_PYTHON) line = stack->frames[i];
    return line ? text("%s, from %s", hop->type, brief_place(line)) : hop->type;
}

/* A library's block is known by the library's function first. */
static const char *block_text(const Hop *hop) {
    const Stack *stack = hop->stack;
    if (!stack->depth) return text("a block %s", hop->why_unrecorded ?: "that was not recorded");
    int user = stack_user_frame(stack);
    if (user <= stack_maker(stack)) return stack_summary(stack);
    return text("%s, from %s", stack_summary(stack_intern(stack->frames, user)),
                frame_summary(stack->frames[user]));
}

/* Template arguments can fill a screen. */
static const char *brief_type(const char *type) {
    const char *first = strchr(type, '<'), *last = strrchr(type, '>');
    return first && last - first > PLACE_WIDTH ? text("%.*s<…%s", (int)(first - type), type, last)
                                               : type;
}

const char *root_text(const Hop *hop) {
    return text("%s%s", hop->root, hop->members ? hop->members : "");
}

const char *hop_text(const Hop *hop) {
    if (hop->root && hop->type && hop->module)
        return text("%s (%s, in %s)", root_text(hop), brief_type(hop->type),
                    module_name(hop->module));
    if (hop->place && hop->module)
        return text("%s (%s+0x%" PRIx64 ")", hop->root, module_name(hop->module), hop->place - 1);
    if (hop->root && hop->via && g_str_has_prefix(hop->via, PATH_JUMP))
        return text("%s, %s", hop->via + strlen(PATH_JUMP), hop->root);
    if (hop->root)
        return hop->module ? text("%s (%s)", hop->root, module_name(hop->module)) : hop->root;
    return text("%s%s", hop->type ? object_text(hop) : block_text(hop),
                hop->chain ? ", and more linked to it" : "");
}

const char *command_text(const Process *process, int width) {
    char **arguments = process->arguments;
    g_autoptr(GString) line = g_string_new(NULL);
    for (char **argument = arguments; *argument; argument++)
        g_string_append_printf(line, "%s%s", line->len ? " " : "",
                               argument == arguments || **argument == '/' ? base_name(*argument)
                                                                          : *argument);
    return text("%s", shortened(line->str, width));
}

const char *process_ending(const Process *process) {
    const char *signal = strsigno(process->end_code);
    switch (process->ended) {
    case ENDED_SIGNAL:
        if (process->out_of_memory) return "killed by SIGKILL (out of memory)";
        return signal && g_str_has_prefix(signal, "SIG")
                   ? text("killed by %s", signal)
                   : text("killed by signal %d", process->end_code);
    case ENDED_EXIT:
        return process->end_code ? text("exited with %d", process->end_code) : "exited";
    case ENDED_EXEC: return "replaced by exec";
    case ENDED_LET_GO: return "left running";
    case ENDED_NOT_YET: return "still running";
    default: return "ended without exit (killed or crashed)";
    }
}

const char *retention_text(const Report *report) {
    return report->retaining == report->main
               ? report->retention
               : text("pid %d: %s", report->retaining->name.pid, report->retention);
}

const char *process_life(const Process *process) {
    return text(process->was_cut ? "%s, and was recorded for its first %s" : "%s after %s",
                process_ending(process), format_seconds(process->end - process->start));
}

GPtrArray *part_lines(const Finding *whole) {
    GPtrArray *lines = g_ptr_array_new();
    const Leak *leak = whole->leak;
    if (!leak || leak->whole != whole || leak->parts->len < 2) return lines;
    /* What one line allocates in one domain is one part to the reader. */
    g_autofree bool *is_summed = g_new0(bool, leak->parts->len);
    for (guint i = 0; i < leak->parts->len; i++) {
        const Finding *part = leak->parts->pdata[i];
        if (part->growth.kept > 0 && !whole->growth.kept) continue;
        Growth sum = {0};
        guint count = 0;
        for (guint j = i; j < leak->parts->len && !(j == i && is_summed[i]); j++) {
            const Finding *other = leak->parts->pdata[j];
            if (!finding_adds_to(other, part) || finding_line(other) != finding_line(part))
                continue;
            is_summed[j] = true, count++;
            sum.per_second += other->growth.per_working_second, sum.kept += other->growth.kept;
            sum.per_iteration +=
                whole->is_inferred ? other->growth.per_pass : other->growth.per_iteration;
        }
        if (count)
            g_ptr_array_add(
                lines, (char *)text("%s  %s  %s%s%s", part->domain,
                                    growth_text(&sum, part->handles), stack_summary(part->blamed),
                                    count > 1 ? text(", and %u more", count - 1) : "",
                                    part->verdict == whole->verdict ? "" : " (inconclusive)"));
    }
    return lines;
}

const char *job_part_name(JobPart part) {
    return (const char *[]){"in use", "copied", "free in allocators",
                            "files and shared memory"}[part];
}

const char *job_text(const Report *report) {
    const JobMemory *job = &report->job;
    double total = job->totals[job->peak_point];
    g_autoptr(GString) sum = g_string_new(NULL);
    for (JobPart part = 0; part < JOB_PARTS; part++)
        if (job->levels[part][job->peak_point] > total / 100)
            g_string_append_printf(sum, "%s%s %s", sum->len ? " + " : "",
                                   format_bytes(job->levels[part][job->peak_point]),
                                   job_part_name(part));
    return text("%s at its peak = %s", format_bytes(total), sum->str);
}
