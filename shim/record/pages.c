#include "record/pages.h"

#include "base/descriptor.h"
#include "base/sys.h"

#include <errno.h>
#include <fcntl.h>

enum { BATCH = 4096, PRESENT_BIT = 63 };

/* Threads that share it only blur a sample. */
static union {
    uint8_t flags[BATCH];
    uint64_t entries[BATCH];
} batch;
static Descriptor pagemap;
PER_IMAGE static bool are_hidden;

/* ENOMEM is the kernel's own answer, for a range with a hole. */
static bool is_refusal(long result) { return result < 0 && result != -ENOMEM; }

static long open_pagemap(void) {
    return descriptor_replace(&pagemap, "/proc/self/pagemap", O_RDONLY);
}

void pages_open(void) {
    pages_close(); /* after a fork, it is the parent's */
    if (is_refusal(sys(mincore, 0, 0, batch.flags))) open_pagemap();
}

void pages_close(void) { descriptor_close(&pagemap); }

bool pages_are_hidden(void) { return LOAD(are_hidden); }

static size_t count_in_pagemap(uintptr_t first_page, size_t count) {
    struct stat status;
    long file = descriptor_is(&pagemap, pagemap.number, &status) ? pagemap.number : open_pagemap(),
         size = sys(pread64, file, batch.entries, count * sizeof(uint64_t),
                    first_page * sizeof(uint64_t));
    if (size < 0) STORE(are_hidden, true);
    size_t resident = 0;
    for (long i = 0; i < size / (long)sizeof(uint64_t); i++)
        resident += batch.entries[i] >> PRESENT_BIT;
    return resident;
}

uint64_t pages_resident(uintptr_t start, uintptr_t end) {
    size_t page = sys_page_size(), resident = 0;
    for (uintptr_t at = start & -page; at < end; at += BATCH * page) {
        size_t count = (end - at + page - 1) / page;
        if (count > BATCH) count = BATCH;
        long result = sys(mincore, at, count * page, batch.flags);
        if (is_refusal(result))
            resident += count_in_pagemap(at / page, count);
        else if (result < 0)
            break;
        else
            while (count--) resident += batch.flags[count] & 1;
    }
    return resident * page;
}
