/* Uses plain, array, nothrow, aligned and sized new and delete, throws through frames that own
 * memory, and makes new fail so that the new_handler runs and bad_alloc is thrown.
 * EXPECT: leak_plain 120
 * EXPECT: leak_array 1000
 * EXPECT: leak_nothrow 330
 * EXPECT: leak_aligned 100
 * EXPECT: leak_in_new_handler 48
 * EXPECT: leak_in_catch 1700
 * EXPECT: every_delete 0
 * EXPECT: throw_through 0
 * EXPECT: impossible_new 0
 */
#include "awkward.h"

#include <cstdint>
#include <memory>
#include <new>
#include <stdexcept>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#undef SITE
#define SITE extern "C" __attribute__((noinline, noipa))

struct Record {
    char bytes[120];
};
static volatile size_t too_big = PTRDIFF_MAX;
static int handler_calls;

SITE void leak_plain() { KEEP(new Record); }
SITE void leak_array() { KEEP(new int32_t[250]); }
SITE void leak_nothrow() { KEEP(new (std::nothrow) char[330]); }
SITE void leak_in_new_handler() { KEEP(new char[24]); }
SITE void leak_in_catch() { KEEP(new char[17]); }

SITE void leak_aligned() {
    void *p = operator new(100, std::align_val_t(256));
    KEEP(p);
    CHECK(uintptr_t(p) % 256 == 0);
}

SITE void every_delete() {
    const auto a = std::align_val_t(128);
    void *p[] = {operator new(11),
                 operator new[](12),
                 operator new(13),
                 operator new[](14),
                 operator new(15, a),
                 operator new[](16, a),
                 operator new(17, a),
                 operator new[](18, a),
                 operator new(19, std::nothrow),
                 operator new[](20, std::nothrow),
                 operator new(21, a, std::nothrow),
                 operator new[](22, a, std::nothrow)};
    KEEP(p);
    operator delete(p[0]);
    operator delete[](p[1]);
    operator delete(p[2], size_t(13));
    operator delete[](p[3], size_t(14));
    operator delete(p[4], a);
    operator delete[](p[5], a);
    operator delete(p[6], 17, a);
    operator delete[](p[7], 18, a);
    operator delete(p[8], std::nothrow);
    operator delete[](p[9], std::nothrow);
    operator delete(p[10], a, std::nothrow);
    operator delete[](p[11], a, std::nothrow);
}

SITE void throw_through(int depth) {
    std::unique_ptr<char[]> owned(new char[200]);
    KEEP(owned.get());
    if (depth > 0)
        throw_through(depth - 1);
    else if (depth == 0)
        throw std::runtime_error("bottom");
}

static void on_no_memory() {
    leak_in_new_handler();
    if (++handler_calls == 2) std::set_new_handler(nullptr);
}

SITE void impossible_new() {
    bool thrown = false;
    std::set_new_handler(on_no_memory);
    try {
        KEEP(operator new(too_big));
    } catch (const std::bad_alloc &) {
        thrown = true;
    }
    CHECK(thrown && handler_calls == 2);
    void *p = operator new(too_big, std::nothrow);
    KEEP(p);
    CHECK(p == nullptr);
}

int main() {
    impossible_new();
    for (int i = 0; i < 100; i++) {
        try {
            throw_through(5);
        } catch (const std::runtime_error &) {
            leak_in_catch();
        }
    }
    leak_plain();
    leak_array();
    leak_nothrow();
    leak_aligned();
    every_delete();
    puts("ok");
    return 0;
}
