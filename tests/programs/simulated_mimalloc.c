/* A simulated mimalloc, to link into a program. Its functions begin in each way that a hook has to
 * move. With UNSAFE, one of them loops back into its first bytes. With INLINED, its callers take
 * the slow path by themselves. */
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

#define SITE __attribute__((noinline, noipa, used))

enum { ARENA = 1 << 30, HEADER = 16, STEP = 16, CLASSES = 64 };

void *_mi_malloc_generic(size_t size);
void *mi_malloc(size_t size);
void mi_free(void *block);
void *mi_calloc(size_t count, size_t size);
void *mi_realloc(void *old, size_t size);
int mi_posix_memalign(void **block, size_t alignment, size_t size);
void *mi_malloc_aligned(size_t size, size_t alignment);

static char *next;
static void *free_lists[CLASSES];
__attribute__((used)) static int is_ready = 1;

SITE void *_mi_malloc_generic(size_t size) {
    if (!next) {
        next = mmap(NULL, ARENA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(next, ARENA, MADV_NOHUGEPAGE);
    }
    size_t class = (size + STEP - 1) / STEP;
    void **block = class < CLASSES ? free_lists[class] : NULL;
    if (block) return free_lists[class] = *block, block;
    *(size_t *)next = class;
    return (next += HEADER + class * STEP) - class * STEP;
}

SITE static void give_back(void **block) {
    size_t class = *(size_t *)((char *)block - HEADER);
    if (class < CLASSES) *block = free_lists[class], free_lists[class] = block;
}

#ifdef UNSAFE
#define FREE_BODY "1: test %rdi, %rdi; js 1b; jnz give_back; ret"
#else
#define FREE_BODY "test %rdi, %rdi; jz 1f; jmp give_back; 1: ret"
#endif
#define FUNCTION(name, body)                                                              \
    __asm__(".text; .p2align 4; .globl " #name "; .type " #name ", @function; " #name ":" \
            ".cfi_startproc;" body "; .cfi_endproc; .size " #name ", . - " #name "; .p2align 4")

/* An operand beside the code, a short branch, a call, and a function shorter than a patch. */
FUNCTION(mi_malloc, "cmpl $0, is_ready(%rip); jne _mi_malloc_generic; ud2");
FUNCTION(mi_free, FREE_BODY);
FUNCTION(mi_malloc_aligned,
         "push %rax; .cfi_def_cfa_offset 16; call mi_malloc; pop %rcx; .cfi_def_cfa_offset 8; ret");
FUNCTION(mi_free_size, "endbr64; .byte 0xeb, mi_free - . - 1");

#ifdef INLINED
#define mi_calloc copied_calloc
void *mi_calloc(size_t count, size_t size);
#endif

SITE void *mi_calloc(size_t count, size_t size) {
    return memset(_mi_malloc_generic(count * size), 0, count * size);
}

SITE void *mi_realloc(void *old, size_t size) {
    void *block = mi_malloc(size);
    size_t had = old ? STEP * *(size_t *)((char *)old - HEADER) : 0;
    if (old) memcpy(block, old, had < size ? had : size);
    return mi_free(old), block;
}

SITE int mi_posix_memalign(void **block, size_t alignment, size_t size) {
    return !(*block = mi_malloc_aligned(size, alignment));
}
