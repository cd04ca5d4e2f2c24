// built_in_edges handler|jump|pool, for an allocator that is linked in.
//   handler  a new_handler empties a cache
//   jump     a new_handler leaves by longjmp, and the program then keeps 7,000 bytes
//   pool     it has a pool of its own with names like an allocator's, and prints what that got
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

#define SITE extern "C" __attribute__((noinline, noipa))

static char *volatile cache[10], *volatile sink;
static volatile size_t too_much = size_t{1} << 60;
static std::jmp_buf way_out;
static double freed_at;

SITE int pool_posix_memalign(void *pool, void **block) { return *block = pool, 0; }
SITE void *pool_malloc(void *pool) { return pool; }
SITE void pool_free(void *, double now) { freed_at = now; }

SITE void fill_cache() {
    for (auto &entry : cache) entry = new char[1000];
}

SITE void keep() { sink = new char[7000], sink[0] = 1; }

static void empty_cache() {
    if (!cache[0]) throw std::bad_alloc();
    for (auto &entry : cache) delete[] entry, entry = nullptr;
}

int main(int count, char **arguments) {
    const char *mode = arguments[count - 1];
    if (std::strcmp(mode, "handler") == 0) {
        fill_cache();
        std::set_new_handler(empty_cache);
        try {
            sink = new char[too_much];
        } catch (std::bad_alloc &) {
            sink = nullptr;
        }
    }
    if (std::strcmp(mode, "jump") == 0) {
        // NOLINTBEGIN(cert-err52-cpp): this is what is tested
        std::set_new_handler([] { std::longjmp(way_out, 1); });
        if (!setjmp(way_out)) sink = new char[too_much];
        // NOLINTEND(cert-err52-cpp)
    }
    keep();
    pool_free(pool_malloc(&freed_at), 42.5);
    std::printf("%g\n", freed_at);
}
