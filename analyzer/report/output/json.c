#include "report/output/json.h"

#include "base/format.h"
#include "domains.h"
#include "report/output/internal.h"
#include "report/output/keepers_text.h"
#include "report/output/labels.h"
#include "report/output/scope_text.h"
#include "report/output/shortage_text.h"

#include <inttypes.h>
#include <math.h>

enum { STYLE = JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(10), MANY_SITES = 50000 };

enum { MOST_OLDER = 20 }; /* holders from before an attach */

json_t *json_of_number(double value) {
    if (!isfinite(value)) return json_null();
    return value == floor(value) && fabs(value) < 0x1p62 ? json_integer((json_int_t)value)
                                                         : json_real(value);
}

static json_t *whole(double value) { return json_of_number(round(value)); }

void json_write(FILE *out, json_t *value) {
    json_dumpf(value, out, STYLE);
    json_decref(value);
}

json_t *json_of_frame(const Frame *frame) {
    json_t *object = json_pack(
        "{s:s?, s:s?, s:o, s:s?}", "function", frame->function, "file", frame->file, "line",
        frame->line ? json_integer(frame->line) : json_null(), "module", frame->module);
    if (frame->offset)
        json_object_set_new(object, "offset", json_string(text("0x%" PRIx64, frame->offset)));
    if (frame->flags & IS_INLINED) json_object_set_new(object, "inlined", json_true());
    if (frame->flags & IS_PYTHON) json_object_set_new(object, "python", json_true());
    return object;
}

json_t *json_of_stack(const Stack *stack) {
    json_t *frames = json_array();
    for (int i = 0; i < stack->depth; i++)
        json_array_append_new(frames, json_of_frame(stack->frames[i]));
    return frames;
}

static void add_growth(json_t *object, const Growth *growth, const Finding *finding) {
    bool handles = finding->handles;
    double bytes = handles ? finding->bytes_each : 1;
    json_object_update_new(
        object,
        json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "bytes_per_second",
                  json_of_number(bytes * growth->per_second), "bytes_per_iteration",
                  json_of_number(bytes * growth->per_iteration), "blocks_per_second",
                  json_of_number(handles ? growth->per_second : growth->blocks_per_second),
                  "blocks_per_iteration",
                  json_of_number(handles ? growth->per_iteration : growth->blocks_per_iteration),
                  "live_bytes", whole(bytes * growth->live), "live_blocks",
                  whole(growth->live_blocks)));
    if (growth_is_estimate(growth)) json_object_set_new(object, "estimated", json_true());
    if (growth->error <= 0) return;
    json_object_set_new(object, "bytes_per_second_error",
                        json_of_number(growth->error * growth->per_second));
    json_object_set_new(object, "bytes_per_iteration_error",
                        json_of_number(growth->error * growth->per_iteration));
}

static void add_times(json_t *object, double start, double end) {
    json_object_set_new(object, "from_seconds", json_of_number(start));
    json_object_set_new(object, "to_seconds", json_of_number(end));
}

static json_t *json_of_hop(const Hop *hop) {
    if (!hop->root)
        return json_pack("{s:o, s:s*, s:s*, s:b}", "stack", json_of_stack(hop->stack), "type",
                         hop->type, "via", hop->via, "chain", hop->chain);
    return json_pack("{s:s, s:s*, s:s*, s:s*, s:s*, s:s*}", "root", hop->root, "via", hop->via,
                     "module", hop->module, "offset",
                     hop->place ? text("0x%" PRIx64, hop->place - 1) : NULL, "variable",
                     hop->members ? root_text(hop) : NULL, "type", hop->type);
}

static json_t *json_of_path(const Finding *finding) {
    json_t *path = json_array();
    FOR_EACH_VALUE (Hop, hop, finding->held_by) json_array_append_new(path, json_of_hop(hop));
    return path;
}

static void add_diagnosis(json_t *object, const Finding *finding) {
    static const char *const causes[LOSS_KINDS] = {[LOSS_FORGOTTEN] = "forgotten_reference",
                                                   [LOSS_HIDDEN] = "hidden_cycle",
                                                   [LOSS_UNTRAVERSED] = "hidden_cycle",
                                                   [LOSS_UNCOLLECTED] = "collector_off",
                                                   [LOSS_GARBAGE] = "garbage",
                                                   [LOSS_CACHED] = "interpreter_cache"};
    const Loss *loss = &finding->loss;
    if (finding->path) json_object_set_new(object, "path", json_string(finding->path));
    if (causes[loss->kind])
        json_object_set_new(object, "cause",
                            json_pack("{s:s, s:s*, s:s*, s:b}", "kind", causes[loss->kind], "type",
                                      *loss->type ? loss->type : NULL, "cycle", cycle_text(finding),
                                      "certain", loss->kind != LOSS_UNTRAVERSED));
}

static void add_holders(json_t *object, const Finding *finding) {
    add_diagnosis(object, finding);
    json_object_update_new(object, json_pack("{s:o, s:o, s:o, s:s*}", "held_by",
                                             json_of_path(finding), "held_share",
                                             json_of_number(finding->held_share), "lost_bytes",
                                             whole(finding->lost_bytes), "type", finding->type));
}

json_t *json_of_finding(const Finding *finding) {
    json_t *pids = json_array(), *shares = json_array();
    FOR_EACH_VALUE (Share, share, finding->shares) {
        json_t *part =
            json_pack("{s:i, s:s}", "pid", share->process.pid, "host", share->process.host);
        add_growth(part, &share->growth, finding);
        json_array_append_new(shares, part);
        json_array_append_new(pids, json_integer(share->process.pid));
    }
    json_t *object =
        json_pack("{s:s, s:s*, s:s, s:o, s:o, s:i, s:i}", "verdict", verdict_name(finding->verdict),
                  "reason", finding->verdict == VERDICT_INCONCLUSIVE ? finding->doubt : NULL,
                  "domain", finding->domain, "pids", pids, "stack", json_of_stack(finding->stack),
                  "shared_frames", finding->shared_frames, "stacks", finding->stacks);
    if (finding->device >= 0) json_object_set_new(object, "device", json_integer(finding->device));
    if (finding->python_arenas)
        json_object_set_new(
            object, "hint",
            json_string(
                "these are pymalloc's arenas; record with --python-objects to see the objects"));
    if (finding->verdict == VERDICT_INCONCLUSIVE)
        json_object_update_new(object, json_pack("{s:s, s:b}", "remedy", finding->remedy,
                                                 "material", finding->is_material));
    if (finding->growth.kept > 0)
        json_object_set_new(object, "kept_bytes", json_of_number(finding->growth.kept));
    add_times(object, finding->start, finding->end);
    add_growth(object, &finding->growth, finding);
    json_object_set_new(object, "by_process", shares);
    if (finding->has_holders) add_holders(object, finding);
    return object;
}

static json_t *json_of_types(const Finding *finding) {
    json_t *types = json_array();
    FOR_EACH_VALUE (TypeCount, type, finding->types)
        json_array_append_new(types, json_pack("{s:s, s:o, s:o, s:o}", "name", type->name,
                                               "per_iteration", json_of_number(type->per_iteration),
                                               "per_second", json_of_number(type->per_second),
                                               "live_blocks", whole(type->live)));
    return types;
}

static void add_pages(json_t *object, const Finding *sum) {
    const Growth *growth = &sum->growth;
    if (g_str_equal(sum->domain, domain_rows[ROW_HEAP].name))
        json_object_update_new(
            object, json_pack("{s:o, s:o}", "cost_per_iteration",
                              json_of_number(growth->per_iteration * (1 + growth->overhead)),
                              "cost_per_second",
                              json_of_number(growth->per_second * (1 + growth->overhead))));
    if (!sum->page_cause) return;
    bool is_copied = g_str_equal(sum->domain, domain_rows[ROW_COPIED].name);
    json_object_update_new(object, json_pack("{s:o, s:i, s:s, s:s*}",
                                             is_copied ? "limit_bytes" : "trim_bytes",
                                             whole(is_copied ? growth->limit : growth->trim),
                                             "processes", sum->shares->len, "explanation",
                                             sum->page_cause, "remedy", sum->page_remedy));
}

static json_t *json_of_job(const Report *report) {
    const JobMemory *job = &report->job;
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "peak_resident_bytes", whole(job->peak),
                     "in_use_bytes", whole(job->levels[JOB_PRIVATE][job->peak_point]),
                     "copied_bytes", whole(job->levels[JOB_COPIED][job->peak_point]), "free_bytes",
                     whole(job->levels[JOB_FREE][job->peak_point]), "files_bytes",
                     whole(job->levels[JOB_FILES][job->peak_point]));
}

/* NULL if none of its findings is among the first `listed`. */
static json_t *json_of_leak(const Report *report, const Leak *leak, guint listed) {
    json_auto_t *indexes = json_array();
    for (guint i = 0; i < listed; i++)
        if (((Finding *)report->findings->pdata[i])->leak == leak)
            json_array_append_new(indexes, json_integer(i));
    if (!json_array_size(indexes)) return NULL;
    const Finding *sum = leak->whole;
    const Frame *line = finding_line(sum);
    json_t *object = json_pack(
        "{s:s, s:O, s:s, s:o, s:o, s:o, s:o, s:s*}", "verdict", verdict_name(sum->verdict),
        "findings", indexes, "domain", sum->domain, "at", line ? json_of_frame(line) : json_null(),
        "held_by", json_of_path(sum), "lost_bytes", whole(sum->lost_bytes), "types",
        json_of_types(sum), "hint", sum->has_holders ? sum->holder_limit : sum->holder_advice);
    json_object_set_new(object, "kind", json_string(kind_name(sum->kind)));
    if (line_package(line)) json_object_set_new(object, "package", json_string(line_package(line)));
    if (sum->making_line != line)
        json_object_set_new(object, "made_at", json_of_frame(sum->making_line));
    if (sum->keeping_line) json_object_set_new(object, "kept_at", json_of_frame(sum->keeping_line));
    if (sum->runtime_advice)
        json_object_set_new(object, "advice", json_string(sum->runtime_advice));
    add_pages(object, sum);
    add_diagnosis(object, sum);
    add_growth(object, &sum->growth, sum);
    add_times(object, sum->start, sum->end);
    return object;
}

static json_t *json_of_leaks(const Report *report, guint top) {
    json_t *leaks = json_array();
    FOR_EACH (Leak, leak, report->leaks) {
        TEXT_SCOPE;
        json_t *object = json_of_leak(
            report, leak, top ? MIN(top, report->findings->len) : report->findings->len);
        if (object) json_array_append_new(leaks, object);
    }
    return leaks;
}

static json_t *json_of_loop(const Report *report) {
    const Finding *first = report->leaks->len ? ((Leak *)report->leaks->pdata[0])->whole : NULL;
    bool is_inferred = first && first->is_inferred;
    if (!is_inferred && report->iterations < LEAST_MARKS) return json_null();
    return json_pack("{s:b, s:o, s:o}", "inferred", is_inferred, "iterations",
                     whole(is_inferred ? first->passes : report->iterations), "at",
                     is_inferred && first->pass_line ? json_of_frame(first->pass_line)
                                                     : json_null());
}

json_t *json_of_unexplained(const Report *report) {
    const Finding *finding = report->unexplained;
    bool is_checked = report->judged && !report->is_one_domain && report_checked_resident(report);
    json_t *object =
        json_pack("{s:o, s:b}", "bytes_per_second",
                  json_of_number(finding ? finding->growth.per_second : 0), "checked", is_checked);
    if (!finding) return object;
    json_t *pids = json_array(), *mappings = json_array();
    FOR_EACH_VALUE (Share, share, finding->shares)
        json_array_append_new(pids, json_integer(share->process.pid));
    for (const Mapping *mapping = finding->mappings;
         mapping < finding->mappings + MOST_MAPPINGS && mapping->name; mapping++)
        json_array_append_new(
            mappings, json_pack("{s:s, s:o, s:o*}", "name", mapping->name, "bytes_per_second",
                                json_of_number(mapping->per_second), "stack",
                                mapping->stack ? json_of_stack(mapping->stack) : NULL));
    json_object_update_new(object, json_pack("{s:o, s:o, s:o, s:s, s:s}", "bytes_per_iteration",
                                             json_of_number(finding->growth.per_iteration), "pids",
                                             pids, "mappings", mappings, "cause", finding->doubt,
                                             "remedy", finding->remedy));
    add_times(object, finding->start, finding->end);
    return object;
}

static json_t *json_of_suppressed(const Report *report) {
    json_t *rows = json_array();
    FOR_EACH_VALUE (Suppressed, row, report->suppressed) {
        const Finding *growth = row->growth;
        json_t *object =
            json_pack("{s:s, s:s, s:i, s:s, s:s, s:o, s:o}", "name", intern_text(row->name, -1),
                      "file", row->file, "line", row->line, "domain", row->hidden.domain, "verdict",
                      verdict_name(growth ? growth->verdict : VERDICT_BOUNDED),
                      row->handles ? "unfreed_handles" : "unfreed_bytes",
                      whole(row->hidden.unfreed), "lost_bytes", whole(row->hidden.lost));
        if (growth) add_growth(object, &growth->growth, growth);
        json_array_append_new(rows, object);
    }
    return rows;
}

static json_t *json_of_kept(const Report *report) {
    json_t *rows = json_array();
    FOR_EACH_VALUE (Kept, kept, report->kept) {
        TEXT_SCOPE;
        const Process *process = report->processes->pdata[kept->process];
        json_array_append_new(
            rows, json_pack("{s:s, s:o, s:o, s:s, s:i, s:o*, s:o*}", "kind", kind_name(kept->kind),
                            "bytes", whole(kept->bytes), "at",
                            kept->line ? json_of_frame(kept->line) : json_null(), "domain",
                            kept->domain, "pid", process->name.pid, "settled_by_times",
                            kept->longer_by ? whole(ceil(kept->longer_by)) : NULL, "estimated",
                            is_estimate(kept->estimated, kept->bytes) ? json_true() : NULL));
    }
    return rows;
}

static json_t *json_of_lost(const Report *report) {
    json_t *rows = json_array();
    FOR_EACH_VALUE (LostStack, lost, report->lost) {
        TEXT_SCOPE;
        json_array_append_new(
            rows, json_pack("{s:s, s:o, s:o, s:o, s:o}", "domain", lost->domain, "bytes",
                            whole(lost->bytes), "blocks", whole(lost->blocks), "indirect_bytes",
                            whole(lost->indirect_bytes), "stack", json_of_stack(lost->stack)));
    }
    return rows;
}

static json_t *json_of_gaps(const Report *report) {
    json_t *gaps = json_array();
    FOR_EACH_VALUE (Warning, warning, report->warnings)
        if (warning->incomplete) json_array_append_new(gaps, json_string(warning->text));
    return gaps;
}

json_t *json_of_warnings(const Report *report) {
    json_t *warnings = json_array();
    FOR_EACH_VALUE (Warning, warning, report->warnings)
        json_array_append_new(warnings, json_string(warning->text));
    return warnings;
}

static json_t *json_of_reserves(const Process *process) {
    json_t *list = json_array();
    FOR_EACH_VALUE (Reserve, reserve, process->reserves)
        json_array_append_new(list,
                              json_pack("{s:s, s:i, s:o, s:o}", "domain", reserve->domain, "device",
                                        reserve->device, "reserved_bytes", whole(reserve->reserved),
                                        "used_bytes", whole(reserve->in_use)));
    return list;
}

static json_t *json_of_phases(const Process *process) {
    json_t *phases = json_array();
    FOR_EACH_VALUE (Phase, phase, process->phases) {
        json_t *object = json_pack("{s:s, s:o}", "kind", phase_kind_name(phase->kind), "calls",
                                   whole(phase->calls));
        add_times(object, phase->start, phase->end);
        if (phase->label)
            json_object_update_new(object, json_pack("{s:s, s:o}", "label", printable(phase->label),
                                                     "iterations", whole(phase->iterations)));
        json_array_append_new(phases, object);
    }
    return phases;
}

static json_t *json_of_process(const Process *process) {
    static const char *const endings[] = {
        [ENDED_UNKNOWN] = "unknown", [ENDED_EXIT] = "exit",       [ENDED_EXEC] = "exec",
        [ENDED_SIGNAL] = "signal",   [ENDED_NOT_YET] = "running", [ENDED_LET_GO] = "let go"};
    json_t *command = json_array(), *peak_bytes = json_object(), *peak_blocks = json_object();
    for (char **argument = process->arguments; *argument; argument++)
        json_array_append_new(command, json_string(*argument));
    FOR_EACH (Usage, usage, process->usages)
        json_object_set_new(usage->handles ? peak_blocks : peak_bytes, usage->domain,
                            whole(usage->peak));
    const Resident *resident = &process->resident;
    json_t *object = json_pack(
        "{s:i, s:i, s:s, s:o, s:s, s:o, s:o, s:b, s:b, s:o, s:o, s:{s:o, s:o, s:o, s:o, s:o, s:o}}",
        "pid", process->name.pid, "ppid", process->parent_pid, "host", process->name.host,
        "command", command, "ended", endings[process->ended], "seconds",
        json_of_number(process->end - process->start), "lost_events",
        whole((double)process->lost_events), "sampled", process->sample_interval != 0, "judged",
        process->judged, "peak_bytes", peak_bytes, "peak_handles", peak_blocks, "resident", "total",
        whole(resident->total), "heap_live", whole(resident->heap_live), "allocator_free",
        whole(resident->allocator_free), "mappings", whole(resident->mappings), "files",
        whole(resident->files), "other", whole(resident->other));
    json_object_set_new(json_object_get(object, "resident"), "freed_lazily", whole(resident->lazy));
    json_object_set_new(object, "attached", json_boolean(process->was_attached));
    json_object_set_new(object, "peak_resident_bytes", whole(process->resident_peak));
    if (process->older)
        json_object_set_new(object, "older_holders", json_of_keepers(process->older, MOST_OLDER));
    if (process->reserves->len) json_object_set_new(object, "pools", json_of_reserves(process));
    if (process->judged)
        json_object_set_new(object, "stretches", json_of_phases(process));
    else
        json_object_set_new(object, "left_out",
                            json_string(skip_reason_name(process->workload.skip_reason)));
    if (process->ended == ENDED_EXIT)
        json_object_set_new(object, "exit_status", json_integer(process->end_code));
    if (process->ended == ENDED_SIGNAL)
        json_object_set_new(object, "signal", json_integer(process->end_code));
    if (process->is_thinned) json_object_set_new(object, "thinned", json_true());
    if (process->out_of_memory) json_object_set_new(object, "out_of_memory", json_true());
    if (process->lost.is_known)
        json_object_set_new(object, "lost_bytes", whole(process->lost.bytes));
    return object;
}

/* Writes an object without its closing brace, so that a long list can follow piece by piece. */
static void write_open(FILE *out, json_t *object) {
    fputc('{', out);
    json_dumpf(object, out, STYLE | JSON_EMBED);
    json_decref(object);
}

/* Sites repeat the same frames endlessly, so each frame is encoded once. */
static void write_site(FILE *out, const Site *site, GHashTable *encoded) {
    TEXT_SCOPE;
    write_open(out,
               json_pack("{s:s, s:s, s:I, s:I, s:I, s:I}", "domain", site->usage->domain, "verdict",
                         verdict_name(site->verdict), "live_bytes", (json_int_t)site->live_bytes,
                         "live_blocks", (json_int_t)site->live_blocks, "allocations",
                         (json_int_t)site->allocations, "allocated_bytes",
                         (json_int_t)site->allocated_bytes));
    fprintf(out, ",\"short_lived\":%" G_GINT64_FORMAT, site->short_lived);
    if (site->device >= 0) fprintf(out, ",\"device\":%d", site->device);
    if (site->is_estimate) fputs(",\"estimated\":true", out);
    if (site->suppressed) fputs(",\"suppressed\":true", out);
    fputs(",\"stack\":[", out);
    for (int i = 0; i < site->stack->depth; i++) {
        const Frame *frame = site->stack->frames[i];
        char *json = g_hash_table_lookup(encoded, frame);
        if (!json) {
            json_auto_t *object = json_of_frame(frame);
            g_hash_table_insert(encoded, (void *)frame, json = json_dumps(object, STYLE));
        }
        if (i) fputc(',', out);
        fputs(json, out);
    }
    fputs("]}", out);
}

/* In a very large process, only the largest live sites are even named. */
SiteQuery json_sites(const Process *process, guint most) {
    bool hurried = most && process->site_count > MANY_SITES && most < process->site_count;
    return (SiteQuery){.most = hurried ? 4 * most : 0};
}

static void write_sites(FILE *out, const Process *process, guint most, GHashTable *encoded) {
    const GPtrArray *sites = process->sites;
    if (json_sites(process, most).most || (most && sites->len > most))
        fputs(",\"sites_omitted\":true", out);
    fputs(",\"sites\":[", out);
    for (guint i = 0; i < sites->len && (!most || i < most); i++) {
        fputs(i ? ",\n" : "\n", out);
        write_site(out, sites->pdata[i], encoded);
    }
    fputs("]", out);
}

void json_write_report(FILE *out, const Report *report, guint top, guint most_sites) {
    write_open(out, json_pack("{s:i, s:b, s:o, s:s?, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "schema",
                              JSON_SCHEMA, "judged", report->judged, "iterations",
                              whole(report->iterations), "retention", report->retention, "gaps",
                              json_of_gaps(report), "unexplained", json_of_unexplained(report),
                              "suppressed", json_of_suppressed(report), "loop",
                              json_of_loop(report), "leaks", json_of_leaks(report, top), "kept",
                              json_of_kept(report), "lost", json_of_lost(report)));
    fputs(",\"job\":", out);
    json_write(out, json_of_job(report));
    fputs(",\"out_of_memory\":", out);
    json_write(out, json_of_shortage(report));
    fputs(",\"findings\":[", out);
    for (guint i = 0; i < report->findings->len && (!top || i < top); i++) {
        fputs(i ? ",\n" : "\n", out);
        json_write(out, json_of_finding(report->findings->pdata[i]));
    }
    fputs("],\"processes\":[", out);
    g_autoptr(GHashTable) encoded = g_hash_table_new_full(NULL, NULL, NULL, free);
    FOR_EACH (Process, process, report->processes) {
        fputs(process == report->processes->pdata[0] ? "\n" : ",\n", out);
        write_open(out, json_of_process(process));
        write_sites(out, process, most_sites, encoded);
        fputs("}", out);
    }
    fputs("],\"warnings\":", out);
    json_t *warnings = json_of_warnings(report);
    if (!report->judged)
        json_array_append_new(warnings,
                              json_string(text("inconclusive: %s", report_too_short(report))));
    if (report->unjudged)
        json_array_append_new(warnings,
                              json_string(text("inconclusive: %s", report_unjudged(report))));
    json_write(out, warnings);
    fputs("}\n", out);
}
