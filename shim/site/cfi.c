#include "site/cfi.h"

#include <dwarf.h>
#include <string.h>

/* DWARF's numbers for the registers, and what a call puts on the stack. */
#ifdef __x86_64__
enum { REG_BP = 6, REG_SP = 7, REG_RETURN = 16, PUSHED_BY_CALL = 8 };
#else
enum { REG_BP = 29, REG_SP = 31, REG_RETURN = 30, PUSHED_BY_CALL = 0 };
#endif
enum { REG_OTHER = 255, MAX_REMEMBERED = 8 };

typedef struct {
    int64_t cfa_offset, bp_offset, return_offset;
    uint8_t cfa_register;
    bool cfa_is_stored, return_undefined, return_elsewhere;
} Row;

typedef struct {
    const uint8_t *at;
    uint64_t code_factor;
    int64_t data_factor;
    uint8_t address_encoding;
    bool has_augmentation, is_signal;
    uintptr_t location;
    Row row, initial, remembered[MAX_REMEMBERED];
    int remembered_count;
} Machine;

static uint64_t read_fixed(Machine *m, size_t size) {
    uint64_t value = 0;
    memcpy(&value, m->at, size);
    m->at += size;
    return value;
}

static uint64_t read_leb(Machine *m, bool is_signed) {
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = *m->at++;
        if (shift < 64) value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
}

static uint64_t read_unsigned(Machine *m) { return read_leb(m, false); }
static int64_t read_signed(Machine *m) { return (int64_t)read_leb(m, true); }

static uintptr_t read_pointer(Machine *m, uint8_t encoding) {
    uintptr_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? (uintptr_t)m->at : 0;
    switch (encoding & 0x0f) {
    case DW_EH_PE_uleb128: return base + read_unsigned(m);
    case DW_EH_PE_sleb128: return base + read_signed(m);
    case DW_EH_PE_udata2: return base + read_fixed(m, 2);
    case DW_EH_PE_sdata2: return base + (int16_t)read_fixed(m, 2);
    case DW_EH_PE_udata4: return base + read_fixed(m, 4);
    case DW_EH_PE_sdata4: return base + (int32_t)read_fixed(m, 4);
    default: return base + read_fixed(m, 8);
    }
}

static const int32_t *find_entry(const uint8_t *index, uintptr_t address) {
    if (!index || index[0] != 1 || index[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4)) return NULL;
    Machine m = {.at = index + 4};
    read_pointer(&m, index[1]);
    size_t low = 0, high = read_pointer(&m, index[2]);
    const int32_t(*table)[2] = (const void *)m.at;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)index + table[middle][0] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? table[low - 1] : NULL;
}

uintptr_t cfi_function(const uint8_t *index, uintptr_t address) {
    const int32_t *entry = find_entry(index, address);
    return entry ? (uintptr_t)index + entry[0] : 0;
}

static void save_register(Machine *m, uint64_t number, int64_t factored) {
    int64_t offset = factored * m->data_factor;
    if (number == REG_BP) m->row.bp_offset = offset;
    if (number == REG_RETURN) m->row.return_offset = offset, m->row.return_elsewhere = false;
}

static void restore_register(Machine *m, uint64_t number) {
    if (number == REG_BP) m->row.bp_offset = m->initial.bp_offset;
    if (number != REG_RETURN) return;
    m->row.return_offset = m->initial.return_offset;
    m->row.return_undefined = m->row.return_elsewhere = false;
}

static void set_cfa_register(Machine *m) {
    uint64_t number = read_unsigned(m);
    m->row.cfa_register = number < REG_OTHER ? number : REG_OTHER;
    m->row.cfa_is_stored = false;
}

/* Compilers emit one expression: a realigned frame keeps the old stack pointer beside its own. */
static void set_cfa_expression(Machine *m) {
    size_t size = read_unsigned(m);
    const uint8_t *end = m->at + size;
    m->row.cfa_register = REG_OTHER;
    if (*m->at++ == DW_OP_breg0 + REG_BP) {
        m->row.cfa_offset = read_signed(m);
        m->row.cfa_is_stored = m->at + 1 == end && *m->at == DW_OP_deref;
        if (m->row.cfa_is_stored) m->row.cfa_register = REG_BP;
    }
    m->at = end;
}

static bool execute_extended(Machine *m, uint8_t op) {
    uint64_t number;
    switch (op) {
    case DW_CFA_GNU_window_save: /* on aarch64: the return address is signed from here on */
    case DW_CFA_nop: break;
    case DW_CFA_set_loc: m->location = read_pointer(m, m->address_encoding); break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        m->location += read_fixed(m, 1U << (op - DW_CFA_advance_loc1)) * m->code_factor;
        break;
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        number = read_unsigned(m);
        save_register(m, number, (int64_t)read_leb(m, op == DW_CFA_offset_extended_sf));
        break;
    case DW_CFA_restore_extended:
    case DW_CFA_same_value: restore_register(m, read_unsigned(m)); break;
    case DW_CFA_undefined: m->row.return_undefined |= read_unsigned(m) == REG_RETURN; break;
    case DW_CFA_register:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        m->row.return_elsewhere |= read_unsigned(m) == REG_RETURN;
        read_unsigned(m);
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        m->row.return_elsewhere |= read_unsigned(m) == REG_RETURN;
        number = read_unsigned(m);
        m->at += number;
        break;
    case DW_CFA_remember_state:
        if (m->remembered_count == MAX_REMEMBERED) return false;
        m->remembered[m->remembered_count++] = m->row;
        break;
    case DW_CFA_restore_state:
        if (!m->remembered_count) return false;
        m->row = m->remembered[--m->remembered_count];
        break;
    case DW_CFA_def_cfa: set_cfa_register(m); __attribute__((fallthrough));
    case DW_CFA_def_cfa_offset: m->row.cfa_offset = (int64_t)read_unsigned(m); break;
    case DW_CFA_def_cfa_sf: set_cfa_register(m); __attribute__((fallthrough));
    case DW_CFA_def_cfa_offset_sf: m->row.cfa_offset = read_signed(m) * m->data_factor; break;
    case DW_CFA_def_cfa_register: set_cfa_register(m); break;
    case DW_CFA_def_cfa_expression: set_cfa_expression(m); break;
    case DW_CFA_GNU_args_size: read_unsigned(m); break;
    default: return false;
    }
    return true;
}

static bool execute(Machine *m, const uint8_t *end, uintptr_t address) {
    while (m->at < end && m->location <= address) {
        uint8_t op = *m->at++, operand = op & 0x3f;
        if (op >= DW_CFA_restore)
            restore_register(m, operand);
        else if (op >= DW_CFA_offset)
            save_register(m, operand, (int64_t)read_unsigned(m));
        else if (op >= DW_CFA_advance_loc)
            m->location += operand * m->code_factor;
        else if (!execute_extended(m, op))
            return false;
    }
    return true;
}

/* The entry that several functions share (the CIE). */
static bool read_common(Machine *m) {
    size_t size = read_fixed(m, 4);
    const uint8_t *end = m->at + size;
    m->at += 4;
    uint8_t version = *m->at++;
    const char *augmentation = (const char *)m->at;
    m->at += strlen(augmentation) + 1;
    m->code_factor = read_unsigned(m);
    m->data_factor = read_signed(m);
    if ((version == 1 ? *m->at++ : read_unsigned(m)) != REG_RETURN) return false;
    m->has_augmentation = *augmentation == 'z';
    if (m->has_augmentation) {
        size = read_unsigned(m);
        const uint8_t *instructions = m->at + size;
        while (*++augmentation) {
            if (*augmentation == 'R') m->address_encoding = *m->at++;
            if (*augmentation == 'L') m->at++;
            if (*augmentation == 'P') read_pointer(m, *m->at++);
            m->is_signal |= *augmentation == 'S';
        }
        m->at = instructions;
    }
    bool understood = !*augmentation && execute(m, end, UINTPTR_MAX);
    m->initial = m->row;
    return understood;
}

#ifdef __x86_64__

static Rule rule_from(const Row *row, bool is_signal) {
    if (is_signal) return (Rule){.step = STEP_SIGNAL};
    Rule guess = {.step = STEP_GUESS}, rule = {.offset = (int32_t)row->cfa_offset};
    if (row->return_undefined) return (Rule){.step = STEP_END};
    if (row->return_elsewhere || row->return_offset != -8 || rule.offset != row->cfa_offset)
        return guess;
    if (row->bp_offset % 8 || row->bp_offset > 0 || row->bp_offset < -8L * UINT8_MAX) return guess;
    rule.saved_bp = -row->bp_offset / 8;
    if (row->cfa_register == REG_SP)
        rule.step = STEP_SP;
    else if (row->cfa_register == REG_BP)
        rule.step = row->cfa_is_stored ? STEP_REALIGNED : STEP_BP;
    return rule.step ? rule : guess;
}

#else

/* Compilers for aarch64 keep a *frame record* in every function that calls: the caller's frame
 * pointer and the return address. The end of that stands in for the caller's stack pointer. The
 * kernel makes one for a signal too. */
static Rule rule_from(const Row *row, bool is_signal) {
    if (row->return_undefined) return (Rule){.step = STEP_END};
    bool has_record = !is_signal && row->bp_offset && row->return_offset == row->bp_offset + 8;
    return has_record ? (Rule){.step = STEP_BP, .offset = 16, .saved_bp = 2}
                      : (Rule){.step = STEP_GUESS};
}

#endif

/* Leaves the row for `address` in `m`. Returns false if there is none that it understands. */
static bool find_row(Machine *m, const uint8_t *index, uintptr_t address) {
    const int32_t *entry = find_entry(index, address);
    if (!entry) return false;
    *m = (Machine){.at = index + entry[1]};
    size_t size = read_fixed(m, 4);
    if (size == UINT32_MAX) return false;
    const uint8_t *body = m->at, *end = body + size;
    size_t back = read_fixed(m, 4);
    m->at = body - back;
    if (!read_common(m)) return false;

    m->at = body + 4;
    m->location = read_pointer(m, m->address_encoding);
    if (address - m->location >= read_pointer(m, m->address_encoding & 0x0f)) return false;
    if (m->is_signal) return true;
    size = m->has_augmentation ? read_unsigned(m) : 0;
    m->at += size;
    return execute(m, end, address);
}

Rule cfi_rule(const uint8_t *index, uintptr_t address) {
    Machine m;
    return find_row(&m, index, address) ? rule_from(&m.row, m.is_signal)
                                        : (Rule){.step = STEP_GUESS};
}

bool cfi_is_entry(const uint8_t *index, uintptr_t address) {
    Machine m;
    return find_row(&m, index, address) && m.row.cfa_register == REG_SP &&
           m.row.cfa_offset == PUSHED_BY_CALL;
}
