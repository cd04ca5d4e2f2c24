/* A libFuzzer target: inspects its input as a core file, and writes each output. */
#include "base/format.h"
#include "inspect/inspect.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static FILE *nowhere;
    if (!nowhere) nowhere = fopen("/dev/null", "we");
    TEXT_SCOPE;
    int file = memfd_create("core", MFD_CLOEXEC);
    const char *why;
    Look *look = write(file, bytes, size) == (ssize_t)size
                     ? look_at_core(text("/proc/self/fd/%d", file), &why)
                     : NULL;
    close(file);
    if (!look) return 0;
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func((GDestroyNotify)inspection_free);
    g_ptr_array_add(all, inspection_new(look, NULL));
    inspections_json(nowhere, all);
    g_string_free(inspections_page(all), true);
    Screen screen = screen_for(NULL);
    inspections_text(&screen, all);
    screen_flush(&screen, nowhere);
    return 0;
}
