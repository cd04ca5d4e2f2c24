#include "symbols/variables.h"

#include "base/format.h"
#include "symbols/classify.h"
#include "symbols/dwarf.h"

#include <dwarf.h>

/* Damaged DWARF can hold a cycle. */
enum { DEEPEST = 32 };

uint64_t variable_address(Dwarf_Die *variable) {
    Dwarf_Attribute location, indexed;
    Dwarf_Op *steps;
    size_t count;
    if (dwarf_getlocation(dwarf_attr(variable, DW_AT_location, &location), &steps, &count) != 0 ||
        count != 1)
        return 0;
    Dwarf_Addr found = steps->number;
    bool is_indexed = steps->atom == DW_OP_addrx || steps->atom == DW_OP_GNU_addr_index;
    if (is_indexed && (dwarf_getlocation_attr(&location, steps, &indexed) != 0 ||
                       dwarf_formaddr(&indexed, &found) != 0))
        return 0;
    return is_indexed || steps->atom == DW_OP_addr ? found : 0;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void index_scope(GHashTable *types, Dwarf_Die *scope, int depth) {
    Dwarf_Die child, type;
    for (int more = dwarf_child(scope, &child); more == 0 && depth < DEEPEST;
         more = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        void *address = GSIZE_TO_POINTER(tag == DW_TAG_variable ? variable_address(&child) : 0);
        if (address && !g_hash_table_contains(types, address) && type_of(&child, &type))
            g_hash_table_insert(types, address, g_memdup2(&type, sizeof type));
        if (tag == DW_TAG_namespace || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block)
            index_scope(types, &child, depth + 1);
    }
}

/* Reads on from the last unit that was read, until one has the variable. NULL if none does. */
static const Dwarf_Die *type_at(VariableIndex *index, Dwarf *dwarf, uint64_t address) {
    if (!index->types) index->types = g_hash_table_new(NULL, NULL);
    Dwarf_Die unit, split;
    for (Dwarf_CU *next; !g_hash_table_contains(index->types, GSIZE_TO_POINTER(address)) &&
                         dwarf_get_units(dwarf, index->last, &next, NULL, NULL, &unit, &split) == 0;
         index->last = next)
        index_scope(index->types, unit_with_entries(&unit, &split), 0);
    return g_hash_table_lookup(index->types, GSIZE_TO_POINTER(address));
}

bool type_of(Dwarf_Die *die, Dwarf_Die *type) {
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type);
}

const char *type_name(Dwarf_Die type) {
    const char *suffix = "";
    for (int depth = 0; !dwarf_diename(&type); depth++) {
        int tag = dwarf_tag(&type);
        if (tag == DW_TAG_pointer_type) suffix = text("*%s", suffix);
        if (tag == DW_TAG_array_type) suffix = text("[]%s", suffix);
        if (depth == DEEPEST || !type_of(&type, &type))
            return tag == DW_TAG_pointer_type ? text("void %s", suffix) : NULL;
    }
    return text("%s%s%s", dwarf_diename(&type), *suffix == '*' ? " " : "", suffix);
}

bool enter_member(Dwarf_Die *type, uint64_t *within, GString *way) {
    Dwarf_Die member, inner;
    Dwarf_Attribute attribute;
    for (int more = dwarf_child(type, &member); more == 0;
         more = dwarf_siblingof(&member, &member)) {
        Dwarf_Word start, size;
        int tag = dwarf_tag(&member);
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
            dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &attribute), &start) !=
                0 ||
            !type_of(&member, &inner) || dwarf_aggregate_size(&inner, &size) != 0 ||
            *within - start >= size || size < sizeof(void *))
            continue;
        if (tag == DW_TAG_member && dwarf_diename(&member))
            g_string_append_printf(way, ".%s", dwarf_diename(&member));
        *type = inner, *within -= start;
        return true;
    }
    return false;
}

/* libdw's own function for this aborts in a unit of split DWARF. */
const char *declaring_file(Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    return dwarf_formudata(dwarf_attr(die, DW_AT_decl_file, &attribute), &index) == 0 &&
                   dwarf_diecu(die, &unit, NULL, NULL) &&
                   dwarf_getsrcfiles(&unit, &files, NULL) == 0
               ? dwarf_filesrc(files, index, NULL, NULL)
               : NULL;
}

static bool enter(Dwarf_Die *type, uint64_t *within, GString *way) {
    Dwarf_Die plain, element;
    Dwarf_Word size;
    if (dwarf_peel_type(type, &plain) != 0) return false;
    int tag = dwarf_tag(&plain);
    if (tag == DW_TAG_array_type && type_of(&plain, &element) &&
        dwarf_aggregate_size(&element, &size) == 0 && size) {
        g_string_append(way, "[]");
        *type = element, *within %= size;
        return true;
    }
    /* Rust gives its types no file, and its library's members say nothing to the user. */
    const char *file = declaring_file(&plain);
    bool is_own = (tag == DW_TAG_structure_type || tag == DW_TAG_class_type) && file &&
                  !is_standard_source(file);
    return is_own && enter_member(&plain, within, way) && (*type = plain, true);
}

Field field_at(VariableIndex *index, Dwfl_Module *module, uint64_t variable, uint64_t within) {
    TEXT_SCOPE;
    Dwarf_Addr bias;
    Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);
    const Dwarf_Die *found = dwarf ? type_at(index, dwarf, variable - bias) : NULL;
    Dwarf_Die type = found ? *found : (Dwarf_Die){0};
    g_autoptr(GString) way = g_string_new(NULL);
    for (int depth = 0; found && depth < DEEPEST && enter(&type, &within, way);) depth++;
    const char *name = found ? type_name(type) : NULL;
    return (Field){intern_text(way->str, -1), name ? intern_text(name, -1) : NULL};
}
