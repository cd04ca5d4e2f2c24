/* Measures one x86-64 instruction, and finds the part of it that depends on its address. Debian's
 * disassemblers would each add a library or megabytes of tables to every process. */
#pragma once

#include "base/base.h"

typedef enum {
    INSTRUCTION_PLAIN,     /* it does the same at any address */
    INSTRUCTION_PADDING,   /* so does this, which fills the gaps between functions */
    INSTRUCTION_ADDRESSES, /* an operand is relative to the next instruction */
    INSTRUCTION_JUMP,
    INSTRUCTION_BRANCH, /* a jump on a condition */
    INSTRUCTION_CALL,
    INSTRUCTION_PINNED, /* it cannot be moved, as an indirect call or a `loop` cannot */
} InstructionKind;

typedef struct {
    uint8_t size; /* 0 if the bytes are no instruction */
    InstructionKind kind;
    uint8_t offset_at; /* where its relative operand is; 0 if it has none */
    uint8_t condition; /* of a branch */
    uintptr_t target;  /* what that operand leads to, or 0 */
} Instruction;

/* Reads no byte at or past `end`. */
Instruction instruction_at(const uint8_t *start, const uint8_t *end);
