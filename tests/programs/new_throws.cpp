// A `new` that throws, and one that then does not.
#include <cstddef>
#include <new>

static char *volatile kept;

__attribute__((noinline)) static void keep(size_t size) { kept = new char[size]; }

int main() {
    try {
        keep(size_t{1} << 60);
    } catch (const std::bad_alloc &) {
        keep(7000);
        return 0;
    }
    return 1;
}
