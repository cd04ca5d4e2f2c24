/* What the report keeps of a process, once all that it came from is freed. */
#include "unit.h"

#include "images.h"
#include "report/model/internal.h"
#include "stacks.h"

enum { MB = 1000000 };

static void allocate(Ledger *ledger, uint64_t address, uint64_t size, uint32_t site) {
    ledger_apply(ledger, &(Event){1, address, size, site, OP_ACQUIRE}, 1, 0);
}

/* Two sites read as "load main". The heap peaks at 9 MB, before "scratch" is freed. */
static Report *report_with(SiteQuery query) {
    MadeImage made;
    image_make(&made);
    made.image.header.ended = END_EXIT;
    Report *report = report_new();
    Recorded recorded = {&made.image, &(ReportOptions){.pid = 0}, .history = history_new(),
                         .namer = namer_new(&made.image), .process = report_add_process(report)};
    Ledger *ledger = ledger_new(&made.image, recorded.history);
    allocate(ledger, 16, 1UL * MB, define_site(&made, "load main", "/app/a.py", CALL_MALLOC));
    allocate(ledger, 32, 2UL * MB, define_site(&made, "load main", "/app/a.py", CALL_CALLOC));
    allocate(ledger, 48, 6UL * MB, define_site(&made, "scratch main", "/app/a.py", CALL_MALLOC));
    ledger_apply(ledger, &(Event){2, 48, 0, DOMAIN_HEAP, OP_RELEASE}, 1, 0);
    ledger_free(ledger);
    APPEND(ResidentPoint, recorded.history->resident, 1, 20 * MB, 5 * MB, 9 * MB, 3 * MB);
    recorded.verdicts =
        (Verdicts){finding_list(), .suppressions = g_array_set_size(ARRAY_OF(guint), 3),
                   .young = g_ptr_array_new(), .phases = ARRAY_OF(Phase)};
    AT(guint, recorded.verdicts.suppressions, 0) = 1;
    describe_process(&recorded);
    describe_ending(recorded.process, &made.image, &(Trace){0});
    name_sites(&recorded, query);

    verdicts_clear(&recorded.verdicts);
    namer_free(recorded.namer);
    history_free(recorded.history);
    image_unmake(&made);
    return report;
}

TEST(a_process_has_its_totals_and_its_resident_memory) {
    Report *report = report_with((SiteQuery){0});
    const Process *process = report->processes->pdata[0];
    const Usage *heap = process_usage(process, "heap");
    assert_int_equal(process->ended, ENDED_EXIT);
    assert_null(process_usage(process, "mmap"));
    assert_int_equal(heap->peak, 9 * MB);
    assert_int_equal(heap->live, 3 * MB);
    assert_int_equal(heap->unfreed, 2 * MB);
    Resident expected = {20 * MB, .heap_live = 3 * MB, .allocator_free = 6 * MB, .files = 5 * MB,
                         .other = 6 * MB};
    assert_memory_equal(&process->resident, &expected, sizeof expected);
    report_free(report);
}

TEST(sites_that_read_the_same_are_summed) {
    Report *report = report_with((SiteQuery){0});
    const GPtrArray *sites = ((Process *)report->processes->pdata[0])->sites;
    assert_int_equal(sites->len, 2);
    const Site *first = sites->pdata[0];
    assert_string_equal(names_in(first->stack), "load main");
    assert_int_equal(first->live_bytes, 3 * MB);
    assert_int_equal(first->allocations, 2);
    report_free(report);
}

TEST(a_query_can_rank_by_the_peak) {
    Report *report = report_with((SiteQuery){"heap", .at_peak = true, .most = 1});
    const GPtrArray *sites = ((Process *)report->processes->pdata[0])->sites;
    assert_int_equal(sites->len, 1);
    assert_string_equal(names_in(((Site *)sites->pdata[0])->stack), "scratch main");
    assert_int_equal(site_amount(sites->pdata[0], true), 6 * MB);
    report_free(report);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_has_its_totals_and_its_resident_memory),
        cmocka_unit_test(sites_that_read_the_same_are_summed),
        cmocka_unit_test(a_query_can_rank_by_the_peak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
