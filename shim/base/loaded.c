#include "base/loaded.h"

#include "base/sys.h"
#include "trace_format.h"

#include <link.h>
#include <sys/auxv.h>

/* Before glibc 2.35 the loader's list is all there is. Another thread's dlclose may free an entry
 * at any time, so each is checked before it is read. */

enum { PAGE = 4096, HINT_BITS = 10, HINT_SPAN_BITS = 18 };

/* The last object found in each span of addresses. It may have been unloaded since. */
static struct link_map *hints[1 << HINT_BITS];

/* A seccomp filter may forbid it. The list is then taken on trust, but no hint is. */
static bool can_check(void) { return sys_readable((uintptr_t)hints); }

static bool is_readable(const void *start, size_t size) {
    uintptr_t first = (uintptr_t)start, last = first + size - 1;
    return first &&
           ((sys_readable(first) && ((first ^ last) < PAGE || sys_readable(last))) || !can_check());
}

static bool is_listed(const struct link_map *object) {
    if (!sys_readable((uintptr_t)object) || !is_readable(object, sizeof *object)) return false;
    const struct link_map *before = LOAD(object->l_prev);
    return object == _r_debug.r_map ||
           (is_readable(before, sizeof *before) && LOAD(before->l_next) == object);
}

/* A library's file header is at its bias. So is its table of segments, unless patchelf has moved
 * that to a segment of its own, which lies as far from the start in memory as in the file. */
static const ElfW(Phdr) * segments_of(const struct link_map *object, size_t *count) {
    if (object == _r_debug.r_map && getauxval(AT_BASE))
        return *count = getauxval(AT_PHNUM), (void *)getauxval(AT_PHDR);
    const ElfW(Ehdr) *header = (void *)object->l_addr;
    if (!is_readable(header, sizeof *header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    const ElfW(Phdr) *segments = (void *)(object->l_addr + header->e_phoff);
    *count = header->e_phnum;
    return is_readable(segments, *count * sizeof *segments) ? segments : NULL;
}

static bool holds(struct link_map *object, uintptr_t address, struct dl_find_object *found) {
    size_t count = 0;
    const ElfW(Phdr) *segments = segments_of(object, &count);
    uintptr_t start = UINTPTR_MAX, end = 0, dynamic = 0, unwind_index = 0;
    for (size_t i = 0; segments && i < count; i++) {
        uintptr_t at = object->l_addr + segments[i].p_vaddr;
        if (segments[i].p_type == PT_DYNAMIC) dynamic = at;
        if (segments[i].p_type == PT_GNU_EH_FRAME) unwind_index = at;
        if (segments[i].p_type != PT_LOAD) continue;
        if (at < start) start = at & -sys_page_size();
        if (at + segments[i].p_memsz > end) end = at + segments[i].p_memsz;
    }
    *found = (struct dl_find_object){0, (void *)start, (void *)end, object, (void *)unwind_index};
    return dynamic == (uintptr_t)object->l_ld && start <= address && address < end;
}

/* Objects do not overlap, so only the last that starts below the address can hold it. */
static struct link_map *last_below(uintptr_t address) {
    struct link_map *best = NULL, *object = _r_debug.r_map;
    for (int count = 0; count < TRACE_MAX_MODULES && is_readable(object, sizeof *object);
         count++, object = LOAD(object->l_next))
        if (object->l_addr <= address && (!best || object->l_addr > best->l_addr)) best = object;
    return best;
}

static SLOW_PATH bool find_in_list(uintptr_t address, struct dl_find_object *found) {
    struct link_map **hint = &hints[(address >> HINT_SPAN_BITS) % COUNT(hints)],
                    *object = LOAD(*hint);
    if (is_listed(object) && object->l_addr <= address && address < (uintptr_t)object->l_ld &&
        holds(object, address, found))
        return true;
    if (!(object = last_below(address))) return false;
    /* Past its dynamic section, the address may be no object's, and this one may be going. */
    bool may_go = address > (uintptr_t)object->l_ld && LOAD(_r_debug.r_state) == RT_DELETE;
    if (may_go || !holds(object, address, found)) return false;
    STORE(*hint, object);
    return true;
}

bool object_around(const void *address, struct dl_find_object *found) {
    return _dl_find_object ? _dl_find_object((void *)address, found) == 0
                           : find_in_list((uintptr_t)address, found);
}
