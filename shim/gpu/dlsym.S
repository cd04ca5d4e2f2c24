/* dlsym works out what RTLD_NEXT and RTLD_DEFAULT mean from its return address, so the real one has
 * to be reached by a jump, which C promises at no optimisation level. This asks lookup_decide
 * (lookup.c), then either jumps with the arguments and the return address as they came, or returns
 * the answer. Other processors get no dlsym. */

#if defined(__x86_64__)
#include <cet.h>

    .text
    .globl dlsym
    .type dlsym, @function
dlsym:
    .cfi_startproc
    _CET_ENDBR
    mov (%rsp), %rdx
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rdi, (%rsp)
    mov %rsi, 8(%rsp)
    call lookup_decide
    mov (%rsp), %rdi
    mov 8(%rsp), %rsi
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    test %rdx, %rdx
    jz 1f
    jmp *%rdx
1:  ret
    .cfi_endproc
    .size dlsym, . - dlsym

#elif defined(__aarch64__)

    .text
    .balign 4
    .globl dlsym
    .type dlsym, %function
dlsym:
    .cfi_startproc
    stp x29, x30, [sp, -32]!
    .cfi_def_cfa_offset 32
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    mov x29, sp
    stp x0, x1, [sp, 16]
    mov x2, x30
    bl lookup_decide
    mov x16, x1
    ldp x2, x1, [sp, 16]
    ldp x29, x30, [sp], 32
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    cbz x16, 1f
    mov x0, x2
    br x16
1:  ret
    .cfi_endproc
    .size dlsym, . - dlsym

#endif

    .section .note.GNU-stack, "", %progbits
