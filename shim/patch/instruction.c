#include "patch/instruction.h"

enum { LONGEST = 15 };

/* What follows each opcode:
 *   .  nothing         m  operands (ModRM)     j  a jump's 8 bits    v  a number of up to 64 bits
 *   b  8 bits          B  operands, 8 bits     J  a jump's 32 bits   a  an address
 *   w  16 bits         Z  operands, and z      e  24 bits            x  it is no opcode
 *   z  16 or 32 bits   f  operands; for `test`, a number too         p  it is a prefix */
// clang-format off
static const char one_byte_forms[] =
    "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
    "pppppppppppppppp" "................" "xxxmppppzZbB...." "jjjjjjjjjjjjjjjj"
    "BZxBmmmmmmmmmmmm" "..........x....." "aaaa....bz......" "bbbbbbbbvvvvvvvv"
    "BBw.xxBZe.w..bx." "mmmmxxx.mmmmmmmm" "jjjjbbbbJJxj...." "p.pp..ff......mm";
static const char escaped_forms[] =
    "mmmmx.....x.xm.x" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "........xxxxxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmxxmmmm"
    "JJJJJJJJJJJJJJJJ" "mmmmmmmmmmmmmmmm" "...mBmxx...mBmmm" "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
// clang-format on

enum { ESCAPE = 0x0f, ESCAPE_38 = 0x38, ESCAPE_3A = 0x3a, EVEX = 0x62, VEX_3 = 0xc4, VEX_2 = 0xc5 };
enum { SHORT_OPERAND = 0x66, SHORT_ADDRESS = 0x67, WIDE_OPERAND = 0x48, WIDE_MASK = 0xf8 };
enum { NOP = 0x90, LONG_NOP = 0x1f, TRAP = 0xcc, CALL = 0xe8, JUMP = 0xe9, SHORT_JUMP = 0xeb };
enum { FIRST_LOOP = 0xe0, BEGINS_TRANSACTION = 0xc7, INDIRECT = 0xff };
enum { MAP_PLAIN, MAP_0F, MAP_0F38, MAP_0F3A };

typedef struct {
    uint8_t bytes[2 * LONGEST]; /* zeros past the end */
    int at;
    bool has_short_operand, has_short_address, is_wide;
    uint8_t map, opcode, operands;
} Reader;

static uint8_t take(Reader *in) { return in->bytes[in->at++]; }

/* Returns the opcode's form. */
static char read_opcode(Reader *in) {
    uint8_t byte = take(in);
    for (; one_byte_forms[byte] == 'p' && in->at < LONGEST; byte = take(in)) {
        in->has_short_operand |= byte == SHORT_OPERAND;
        in->has_short_address |= byte == SHORT_ADDRESS;
        in->is_wide = (byte & WIDE_MASK) == WIDE_OPERAND;
    }
    if (byte == ESCAPE) {
        uint8_t next = in->bytes[in->at];
        in->map = next == ESCAPE_38 ? MAP_0F38 : next == ESCAPE_3A ? MAP_0F3A : MAP_0F;
        in->at += in->map != MAP_0F;
    } else if (byte == VEX_2 || byte == VEX_3 || byte == EVEX) {
        in->map = byte == VEX_2 ? MAP_0F : in->bytes[in->at] & 7;
        in->at += byte == VEX_2 ? 1 : byte == VEX_3 ? 2 : 3;
    } else {
        return one_byte_forms[in->opcode = byte];
    }
    in->opcode = take(in);
    switch (in->map) {
    case MAP_0F: return escaped_forms[in->opcode];
    case MAP_0F38: return 'm';
    case MAP_0F3A: return 'B';
    default: return 'x';
    }
}

/* Returns where an offset from the next instruction is, or 0. */
static int read_operands(Reader *in) {
    enum { REGISTER = 3, HAS_INDEX = 4, NO_BASE = 5 };
    in->operands = take(in);
    int mode = in->operands >> 6, base = in->operands & 7;
    if (mode == REGISTER) return 0;
    int relative_at = !mode && base == NO_BASE ? in->at : 0;
    if (base == HAS_INDEX) base = take(in) & 7;
    in->at += mode == 1 ? 1 : mode == 2 || base == NO_BASE ? 4 : 0;
    return relative_at;
}

static int number_size(const Reader *in, char form) {
    int usual = in->has_short_operand && !in->is_wide ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
    case 'j': return 1;
    case 'w': return 2;
    case 'e': return 3;
    case 'J': return 4;
    case 'z':
    case 'Z': return usual;
    case 'v': return in->is_wide ? 8 : usual;
    case 'a': return in->has_short_address ? 4 : 8;
    case 'f': return (in->operands >> 3 & 7) > 1 ? 0 : in->opcode & 1 ? usual : 1;
    default: return 0;
    }
}

static InstructionKind kind_of(const Reader *in, bool is_jump, bool is_relative) {
    uint8_t opcode = in->map == MAP_PLAIN ? in->opcode : 0, extension = in->operands >> 3 & 7;
    if (is_jump)
        return opcode == CALL                           ? INSTRUCTION_CALL
               : opcode == JUMP || opcode == SHORT_JUMP ? INSTRUCTION_JUMP
               : opcode >= FIRST_LOOP                   ? INSTRUCTION_PINNED
                                                        : INSTRUCTION_BRANCH;
    if ((opcode == INDIRECT && (extension == 2 || extension == 3)) ||
        (opcode == BEGINS_TRANSACTION && extension) || (is_relative && in->has_short_address))
        return INSTRUCTION_PINNED;
    if (is_relative) return INSTRUCTION_ADDRESSES;
    return opcode == NOP || opcode == TRAP || (in->map == MAP_0F && in->opcode == LONG_NOP)
               ? INSTRUCTION_PADDING
               : INSTRUCTION_PLAIN;
}

Instruction instruction_at(const uint8_t *start, const uint8_t *end) {
    Reader in = {0};
    for (int i = 0; i < LONGEST && start + i < end; i++) in.bytes[i] = start[i];
    char form = read_opcode(&in);
    bool is_jump = form == 'j' || form == 'J',
         has_operands = form == 'm' || form == 'B' || form == 'Z' || form == 'f';
    int offset_at = is_jump        ? in.at
                    : has_operands ? read_operands(&in)
                                   : 0,
        size = in.at + number_size(&in, form);
    if (form == 'x' || form == 'p' || size > LONGEST || size > end - start) return (Instruction){0};
    int32_t offset = 0;
    __builtin_memcpy(&offset, in.bytes + offset_at, sizeof offset);
    if (form == 'j') offset = (offset & INT8_MAX) - (offset & (INT8_MAX + 1));
    return (Instruction){size, kind_of(&in, is_jump, offset_at), offset_at, in.opcode & 15,
                         offset_at ? (uintptr_t)start + size + offset : 0};
}
