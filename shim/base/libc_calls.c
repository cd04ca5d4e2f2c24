#include "base/libc_calls.h"

#include "base/symbols.h"

const char *libc_error_text(int error) {
    if (strerrordesc_np) return strerrordesc_np(error);
    const struct link_map *libc = object_at((void *)getpid);
    if (!libc) return NULL;
    const char *const *texts = symbol_in(libc, "sys_errlist");
    const int *count = symbol_in(libc, "sys_nerr");
    return texts && count && error >= 0 && error < *count ? texts[error] : NULL;
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

uint64_t libc_heap_size(void) {
    if (mallinfo2) {
        struct mallinfo2 info = mallinfo2();
        return info.arena + info.hblkhd;
    }
    /* The older call gives only the low 32 bits. Take the size that is nearest to the last. */
    static int64_t size;
    struct mallinfo info = mallinfo();
    uint32_t low = (uint32_t)info.arena + (uint32_t)info.hblkhd;
    size += (int32_t)(low - (uint32_t)size);
    return size = size < 0 ? low : size;
}
