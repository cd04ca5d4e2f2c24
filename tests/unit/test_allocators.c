/* Walks heaps in a made-up address space: a file, in which each address is its own offset. */
#include "heap/allocators/allocators.h"
#include "trace_format.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

enum { START = 1 << 20, SIZE = 1 << 20, IN_USE_BEFORE = 1, IS_MAPPED = 2 };

static struct {
    GArray *areas, *blocks, *unknown;
    Memory memory;
    HeapWalk walk;
    const Allocator *glibc;
} space;

static void add_block(void *blocks, uint64_t start, uint64_t size, enum trace_call call) {
    (void)call;
    APPEND(TraceRange, blocks, start, size);
}

static int make_space(__attribute__((unused)) void **state) {
    space.areas =
        APPEND(Area, ARRAY_OF(Area), START, START + SIZE, .readable = true, .path = "[heap]");
    space.blocks = ARRAY_OF(TraceRange),
    space.unknown = APPEND(TraceRange, ARRAY_OF(TraceRange), START, SIZE);
    space.memory = (Memory){memfd_create("space", 0), .pagemap = -1, .areas = space.areas};
    space.walk = (HeapWalk){.add_block = add_block, .context = space.blocks};
    walk_open(&space.walk, &space.memory, space.unknown);
    for (const Allocator *const *each = allocators; *each; each++)
        if (g_str_equal((*each)->name, "glibc")) space.glibc = *each;
    return ftruncate(space.memory.file, 2L * START + SIZE);
}

static int free_space(__attribute__((unused)) void **state) {
    walk_close(&space.walk), memory_close(&space.memory);
    g_array_unref(space.areas), g_array_unref(space.blocks), g_array_unref(space.unknown);
    return 0;
}

static void put_size(uint64_t chunk, uint64_t word) {
    assert_int_equal(pwrite(space.memory.file, &word, sizeof word, (off_t)chunk + 8), sizeof word);
}

/* Five chunks of 48 bytes, of which the second is free, and the top. */
static void put_chunks(uint64_t at, uint64_t end) {
    for (int i = 0; i < 5; i++, at += 48) put_size(at, 48 | (i == 2 ? 0 : IN_USE_BEFORE));
    put_size(at, (end - at) | IN_USE_BEFORE);
}

static void assert_block(guint index, uint64_t start, uint64_t size) {
    assert_true(index < space.blocks->len);
    assert_int_equal(AT(TraceRange, space.blocks, index).start, start);
    assert_int_equal(AT(TraceRange, space.blocks, index).size, size);
}

TEST(free_chunks_and_the_top_are_no_blocks) {
    put_chunks(START, START + SIZE);
    space.glibc->walk(&space.walk);
    assert_int_equal(space.blocks->len, 4);
    assert_block(0, START + 16, 40);
    assert_block(1, START + 2 * 48 + 16, 40);
    assert_int_equal(space.unknown->len, 0);
}

TEST(chunks_with_no_arena_to_check_them_against_count_as_unread) {
    put_chunks(START, START + SIZE);
    space.glibc->walk(&space.walk);
    assert_int_equal(space.walk.unread, SIZE);
}

static void put_word(uint64_t address, uint64_t word) { put_size(address - 8, word); }

/* A thread's cache that has the first and the last of those five, in the form of one release. */
static void check_cache(uint64_t chunk_size, uint64_t lists, uint64_t counts, uint64_t other_counts,
                        bool mixes_links) {
    uint64_t cache = START + 16, first = START + chunk_size + 16, last = first + 4UL * 48;
    put_size(START, chunk_size | IN_USE_BEFORE);
    put_chunks(START + chunk_size, START + SIZE);
    for (uint64_t at = 0; at < lists; at += 8) put_word(cache + at, at ? other_counts : counts);
    put_word(cache + lists + 8, first);
    put_word(first, last ^ (mixes_links ? first >> 12 : 0));
    put_word(last, mixes_links ? last >> 12 : 0);
    space.glibc->walk(&space.walk);
    assert_int_equal(space.walk.cached->len, 3);
    assert_memory_equal(space.walk.cached->data, ((uint64_t[]){first, last, cache}), 24);
}

TEST(a_cache_of_glibc_2_28) { check_cache(592, 64, 0x200, 0, false); }
TEST(a_cache_of_glibc_2_31) { check_cache(656, 128, 0x20000, 0, false); }
TEST(a_cache_of_glibc_2_32) { check_cache(656, 128, 0x20000, 0, true); }
TEST(a_cache_of_glibc_2_42) { check_cache(768, 152, 0x7000700050007, 0x7000700070007, true); }

TEST(a_list_that_runs_in_a_circle_is_no_cache) {
    uint64_t first = START + 656 + 16;
    put_size(START, 656 | IN_USE_BEFORE);
    put_chunks(START + 656, START + SIZE);
    put_word(START + 16 + 128 + 8, first), put_word(first, first + 96), put_word(first + 96, first);
    space.glibc->walk(&space.walk);
    assert_int_equal(space.walk.cached->len, 0);
}

TEST(what_is_no_chunk_is_stepped_over_and_kept_as_unknown) {
    put_size(START, UINT64_MAX - 14);
    put_chunks(START + SIZE / 2, START + SIZE);
    space.glibc->walk(&space.walk);
    assert_int_equal(space.blocks->len, 4);
    assert_int_equal(space.unknown->len, 1);
    assert_int_equal(AT(TraceRange, space.unknown, 0).size, SIZE / 2);
}

TEST(a_mapped_chunk_before_and_from_glibc_2_43) {
    uint64_t size = SIZE / 4;
    put_size(START, size | IS_MAPPED);
    put_size(START + size, (size - 16) | IS_MAPPED);
    AT(Area, space.areas, 0).path = "";
    space.glibc->walk(&space.walk);
    assert_int_equal(space.blocks->len, 2);
    for (guint i = 0; i < 2; i++) assert_block(i, START + i * size + 16, size - 16);
}

TEST(a_device_and_a_guard_are_never_read) {
    uint64_t word;
    assert_true(memory_read(&space.memory, START, &word, sizeof word));
    assert_false(memory_read(&space.memory, START + SIZE - 4, &word, sizeof word));
    AT(Area, space.areas, 0).is_device = true;
    assert_false(memory_read(&space.memory, START, &word, sizeof word));
    AT(Area, space.areas, 0) = (Area){START, START + SIZE};
    assert_false(memory_read(&space.memory, START, &word, sizeof word));
}

TEST(allocators_are_known_by_their_files) {
    assert_string_equal(allocator_of_library("/usr/lib/libtcmalloc_minimal.so.4")->name,
                        "tcmalloc");
    assert_null(allocator_of_library("/usr/lib/libc.so.6"));
}

#define IN_SPACE(test) cmocka_unit_test_setup_teardown(test, make_space, free_space)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SPACE(free_chunks_and_the_top_are_no_blocks),
        IN_SPACE(chunks_with_no_arena_to_check_them_against_count_as_unread),
        IN_SPACE(a_cache_of_glibc_2_28),
        IN_SPACE(a_cache_of_glibc_2_31),
        IN_SPACE(a_cache_of_glibc_2_32),
        IN_SPACE(a_cache_of_glibc_2_42),
        IN_SPACE(a_list_that_runs_in_a_circle_is_no_cache),
        IN_SPACE(what_is_no_chunk_is_stepped_over_and_kept_as_unknown),
        IN_SPACE(a_mapped_chunk_before_and_from_glibc_2_43),
        IN_SPACE(a_device_and_a_guard_are_never_read),
        cmocka_unit_test(allocators_are_known_by_their_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
