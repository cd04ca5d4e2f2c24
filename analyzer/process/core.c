/* A core file's segments are the areas. Its notes have the threads, and the mapped files. */
#include "process/core.h"

#include "base/format.h"

#include <gelf.h>
#include <string.h>
#include <sys/procfs.h>
#include <unistd.h>

#ifdef __x86_64__
#define MACHINE EM_X86_64
#else
#define MACHINE EM_AARCH64
#endif

#define LAST_ADDRESS (UINT64_C(1) << 57)

typedef struct {
    Space *space;
    uint64_t entry; /* an address in the program's own file */
} Core;

static void read_thread(Space *space, const void *note, size_t size) {
    struct elf_prstatus status;
    if (size < sizeof status) return;
    memcpy(&status, note, sizeof status);
    FrozenThread thread = {status.pr_pid};
    memcpy(&thread.registers, &status.pr_reg, sizeof thread.registers);
#ifdef __x86_64__
    thread.sp = thread.registers.rsp, thread.thread_pointer = thread.registers.fs_base;
#else
    thread.sp = thread.registers.sp;
#endif
    g_array_append_val(space->threads, thread);
}

static uint64_t word_of(const char *note, size_t index) {
    uint64_t word;
    memcpy(&word, note + 8 * index, sizeof word);
    return word;
}

/* A count and the size of a page; a start, an end and a page for each file; then their paths. */
static void read_files(Space *space, const char *note, size_t size) {
    enum { HEAD = 2, WORDS_EACH = 3 };
    if (size / 8 < HEAD || word_of(note, 0) > (size / 8 - HEAD) / WORDS_EACH) return;
    const char *path = note + 8 * (HEAD + WORDS_EACH * word_of(note, 0)), *end;
    for (uint64_t i = 0; i < word_of(note, 0) && (end = memchr(path, 0, note + size - path));
         i++, path = end + 1) {
        uint64_t start = word_of(note, HEAD + WORDS_EACH * i);
        Area *area = (Area *)memory_area_at(space->areas, start);
        /* gdb leaves out a mapping that its file has whole. */
        if (!area) {
            guint at = 0;
            while (at < space->areas->len && AT(Area, space->areas, at).start < start) at++;
            Area whole = {start, word_of(note, HEAD + WORDS_EACH * i + 1), .readable = true};
            if (whole.end <= start ||
                whole.end >
                    (at < space->areas->len ? AT(Area, space->areas, at).start : LAST_ADDRESS))
                continue;
            area = &AT(Area, g_array_insert_val(space->areas, at, whole), at);
        }
        area->path = g_intern_string(path);
        area->offset = word_of(note, HEAD + WORDS_EACH * i + 2) * word_of(note, 1);
    }
}

static void read_notes(Core *core, Elf_Data *notes) {
    GElf_Nhdr head;
    for (size_t at = 0, name, body; notes && (at = gelf_getnote(notes, at, &head, &name, &body));) {
        const char *note = (char *)notes->d_buf + body;
        if (head.n_type == NT_PRSTATUS) read_thread(core->space, note, head.n_descsz);
        if (head.n_type == NT_FILE) read_files(core->space, note, head.n_descsz);
        if (head.n_type == NT_PRPSINFO && head.n_descsz >= sizeof(struct elf_prpsinfo))
            memcpy(&core->space->pid, note + offsetof(struct elf_prpsinfo, pr_pid), sizeof(int));
        for (size_t i = 0; head.n_type == NT_AUXV && i + 1 < head.n_descsz / 8; i += 2)
            if (word_of(note, i) == AT_ENTRY) core->entry = word_of(note, i + 1);
    }
}

/* The kernel writes the segments in order, of address and in the file. So no byte is read twice. */
static void read_areas(Space *space, Elf *elf, size_t segments, uint64_t file_size) {
    GElf_Phdr segment;
    uint64_t last_end = 0, file_end = 0;
    for (size_t i = 0; i < segments && gelf_getphdr(elf, (int)i, &segment); i++) {
        uint64_t end = segment.p_vaddr + segment.p_memsz;
        if (segment.p_type != PT_LOAD || segment.p_vaddr < last_end || end <= segment.p_vaddr ||
            end > LAST_ADDRESS || (end | segment.p_vaddr) % 8 ||
            segment.p_filesz > segment.p_memsz || (segment.p_filesz && segment.p_offset < file_end))
            continue;
        uint64_t size = MIN(segment.p_filesz, file_size - MIN(segment.p_offset, file_size)) & -8;
        space->cut_bytes += segment.p_filesz - size;
        if (size) file_end = segment.p_offset + size;
        APPEND(Area, space->areas, segment.p_vaddr, last_end = end,
               .readable = segment.p_flags & PF_R, .writable = segment.p_flags & PF_W,
               .executable = segment.p_flags & PF_X, .path = g_intern_static_string(""),
               .dump_offset = segment.p_offset, .dump_size = size);
    }
}

/* Nothing is sought in what the core does not have. */
static void trim_anonymous(Space *space) {
    FOR_EACH_VALUE (Area, area, space->areas)
        if (*area->path != '/' && area->readable) area->end = area->start + MAX(area->dump_size, 8);
}

static const char *read_core(Space *space, Elf *elf, uint64_t file_size) {
    GElf_Ehdr header;
    GElf_Phdr segment;
    size_t segments = 0;
    if (!elf || !gelf_getehdr(elf, &header) || header.e_type != ET_CORE)
        return "it is no core file";
    if (header.e_machine != MACHINE || header.e_ident[EI_CLASS] != ELFCLASS64)
        return "it is from another kind of processor";
    if (elf_getphdrnum(elf, &segments) != 0 || !gelf_getphdr(elf, 0, &segment)) return CUT_SHORT;
    read_areas(space, elf, segments, file_size);
    Core core = {space};
    for (size_t i = 0; i < segments; i++)
        if (gelf_getphdr(elf, (int)i, &segment) && segment.p_type == PT_NOTE)
            read_notes(&core, elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz,
                                                   ELF_T_NHDR));
    const Area *program = memory_area_at(space->areas, core.entry);
    space->program = program ? program->path : NULL;
    trim_anonymous(space);
    return space->threads->len ? NULL : space->cut_bytes ? CUT_SHORT : "it has no threads";
}

bool space_of_core(const char *path, Space *space, const char **why) {
    int file = core_open(path, why);
    if (file < 0) return false;
    *space = (Space){.areas = ARRAY_OF(Area), .threads = ARRAY_OF(FrozenThread)};
    space->memory = (Memory){file, .pagemap = -1, .areas = space->areas, .is_core = true};
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ, NULL);
    *why = read_core(space, elf, lseek(file, 0, SEEK_END));
    elf_end(elf);
    if (*why) space_close(space);
    return !*why;
}
