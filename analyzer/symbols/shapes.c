#include "symbols/shapes.h"

#include "base/format.h"
#include "symbols/classify.h"
#include "symbols/dwarf.h"
#include "symbols/variables.h"

#include <dwarf.h>
#include <string.h>

/* Damaged DWARF can hold a cycle. */
enum { DEEPEST = 32 };
/* The links of a larger type are worked out each time. */
enum { LARGEST_REMEMBERED = 1 << 16 };

struct Shapes {
    GHashTable *variables; /* Shape, by address */
    GHashTable *all;       /* Shape, as a set */
    GHashTable *links;     /* Link, as a set */
};

/* A *node* of a library's container has that library's links first, and then the user's value. */
struct Shape {
    Dwarf_Die type, container; /* the second is all 0 unless this is a part of one */
    Shapes *shapes;
    uint64_t size;
    GHashTable *links; /* by offset; a value may be NULL */
};

static guint hash_shape(const void *shape) { return g_direct_hash(((Shape *)shape)->type.addr); }
static gboolean same_shape(const void *a, const void *b) {
    const Shape *first = a, *second = b;
    return first->type.addr == second->type.addr && first->container.addr == second->container.addr;
}

static guint hash_link(const void *link) {
    return g_direct_hash(((Link *)link)->via) ^ g_direct_hash(((Link *)link)->name);
}
static gboolean same_link(const void *a, const void *b) { return memcmp(a, b, sizeof(Link)) == 0; }

static const Shape *shape_of(Shapes *shapes, Dwarf_Die type, Dwarf_Die container) {
    Shape key = {type, container, shapes}, *shape = g_hash_table_lookup(shapes->all, &key);
    if (shape) return shape;
    if (dwarf_aggregate_size(&key.type, &key.size) != 0 || key.size < sizeof(void *)) return NULL;
    key.links = g_hash_table_new(NULL, NULL);
    g_hash_table_add(shapes->all, shape = g_memdup2(&key, sizeof key));
    return shape;
}

/* ---- Variables ---- */

// NOLINTNEXTLINE(misc-no-recursion)
static void add_variables(Shapes *shapes, Dwarf_Die *scope, uint64_t bias, int depth) {
    Dwarf_Die child, type;
    for (int more = dwarf_child(scope, &child); more == 0 && depth < DEEPEST;
         more = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        uint64_t address = tag == DW_TAG_variable ? variable_address(&child) : 0;
        if (address && type_of(&child, &type))
            g_hash_table_insert(shapes->variables, GSIZE_TO_POINTER(address + bias),
                                (void *)shape_of(shapes, type, (Dwarf_Die){0}));
        if (tag == DW_TAG_namespace || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block)
            add_variables(shapes, &child, bias, depth + 1);
    }
}

Shapes *shapes_new(Dwfl_Module *module) {
    Dwarf_Addr bias;
    Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);
    if (!dwarf) return NULL;
    Shapes *shapes = g_new(Shapes, 1);
    *shapes = (Shapes){g_hash_table_new(NULL, NULL), g_hash_table_new(hash_shape, same_shape),
                       g_hash_table_new(hash_link, same_link)};
    Dwarf_Die unit, split;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, &split) == 0;)
        add_variables(shapes, unit_with_entries(&unit, &split), bias, 0);
    return shapes;
}

/* ---- Types ---- */

static bool is_record(Dwarf_Die *type) {
    return dwarf_tag(type) == DW_TAG_structure_type || dwarf_tag(type) == DW_TAG_class_type;
}

/* Rust gives its types no file. Those of its library that own memory are generic, or its string. */
static bool is_librarys(Dwarf_Die *record) {
    const char *file = declaring_file(record), *name = dwarf_diename(record) ?: "";
    return file ? is_standard_source(file) : strchr(name, '<') || g_str_equal(name, "String");
}

/* Without the arguments that nobody types, such as its allocator. */
static const char *container_name(Dwarf_Die *container) {
    const char *name = dwarf_diename(container) ?: "a container";
    if (g_str_has_prefix(name, "basic_string<char,")) return "std::string";
    g_autofree char *plain =
        g_regex_replace_literal(regex_for("std::(__cxx11::|__1::)?basic_string(<(?:[^<>]|(?2))*>)"),
                                name, -1, 0, "std::string", 0, NULL);
    g_autofree char *brief = g_regex_replace_literal(
        regex_for(", (std::(__1::)?(allocator|less|hash|equal_to|default_delete)"
                  "(<(?:[^<>]|(?4))*>)|alloc::alloc::Global)| (?=>)"),
        plain ?: name, -1, 0, "", 0, NULL);
    return text("%s%s", declaring_file(container) ? "std::" : "", brief ?: name);
}

static bool value_type_of(Dwarf_Die container, Dwarf_Die *value) {
    for (int more = dwarf_child(&container, value); more == 0; more = dwarf_siblingof(value, value))
        if (g_strcmp0(dwarf_diename(value), "value_type") == 0) return true;
    return false;
}

/* ---- Links ---- */

typedef struct {
    Dwarf_Die type;
    Dwarf_Die container; /* the outermost library's type since the last of the user's, or all 0 */
    uint64_t offset;
    GString *via;
    bool is_named; /* `via` still grows */
} Descent;

/* Returns false at a type that has no parts. */
static bool descend(Descent *at) {
    Dwarf_Die element;
    Dwarf_Word size;
    if (dwarf_peel_type(&at->type, &at->type) != 0) return false;
    if (dwarf_tag(&at->type) == DW_TAG_array_type && type_of(&at->type, &element) &&
        dwarf_aggregate_size(&element, &size) == 0 && size) {
        at->type = element, at->offset %= size, at->is_named = false;
        return true;
    }
    if (!is_record(&at->type)) return false;
    bool is_pair = g_str_has_prefix(dwarf_diename(&at->type) ?: "", "pair<");
    if (!is_librarys(&at->type) || is_pair)
        at->container = (Dwarf_Die){0}, at->is_named &= !is_pair;
    else if (!at->container.addr)
        at->container = at->type;
    g_autoptr(GString) unused = g_string_new(NULL);
    return enter_member(&at->type, &at->offset,
                        at->is_named && !at->container.addr ? at->via : unused);
}

/* A pointer inside a container leads to its nodes, or straight to the user's values. */
static Link link_to(Shapes *shapes, Descent *at) {
    Link link = {intern_text(at->via->str, -1)};
    Dwarf_Die target, plain;
    bool is_typed = type_of(&at->type, &target) && dwarf_peel_type(&target, &plain) == 0,
         is_users = is_typed && is_record(&plain) && !is_librarys(&plain);
    const char *own = is_typed ? dwarf_diename(&plain) : NULL;
    bool is_node = at->container.addr && !is_users && own && *own == '_';
    const char *name = at->container.addr && !is_users ? container_name(&at->container)
                       : is_users                      ? own ?: type_name(target)
                                            : is_typed && is_record(&plain) ? container_name(&plain)
                       : is_typed && type_name(target) ? text("%s[]", type_name(target))
                                                       : NULL;
    link.name = name ? intern_text(is_node ? text("node of %s", name) : name, -1) : NULL;
    /* A hash table's array of buckets points to nodes too. */
    bool has_nodes = is_node || (at->container.addr && is_typed && !own &&
                                 g_str_has_prefix(type_name(plain) ?: "", "_"));
    if (is_typed) link.target = shape_of(shapes, plain, has_nodes ? at->container : (Dwarf_Die){0});
    return link;
}

static const Link *find_link(const Shape *shape, uint64_t offset) {
    TEXT_SCOPE;
    g_autoptr(GString) via = g_string_new(NULL);
    Descent at = {shape->type, shape->container, offset, via, !shape->container.addr};
    if (offset >= shape->size) {
        if (!value_type_of(shape->container, &at.type)) return NULL;
        at.container = (Dwarf_Die){0}, at.offset -= shape->size;
    }
    for (int depth = 0; depth < DEEPEST && descend(&at);) depth++;
    int tag = dwarf_tag(&at.type);
    if (at.offset || (tag != DW_TAG_pointer_type && tag != DW_TAG_reference_type)) return NULL;
    Link link = link_to(shape->shapes, &at),
         *kept = g_hash_table_lookup(shape->shapes->links, &link);
    if (!kept) g_hash_table_add(shape->shapes->links, kept = g_memdup2(&link, sizeof link));
    return kept;
}

const Link *shape_link(const Shape *shape, uint64_t offset, uint64_t size) {
    bool is_node =
        shape->container.addr && is_record(&(Dwarf_Die){shape->type.addr, shape->type.cu});
    /* An allocator may round a block up by a word or more, so one that is less than twice its type
     * is no array. */
    if (!is_node && offset >= shape->size) {
        if (size < 2 * shape->size) return NULL;
        offset %= shape->size;
    }
    void *link;
    if (g_hash_table_lookup_extended(shape->links, GSIZE_TO_POINTER(offset), NULL, &link))
        return link;
    link = (void *)find_link(shape, offset);
    if (offset < LARGEST_REMEMBERED)
        g_hash_table_insert(shape->links, GSIZE_TO_POINTER(offset), link);
    return link;
}

const Link *shapes_in_variable(Shapes *shapes, uint64_t variable, uint64_t offset) {
    const Shape *shape = g_hash_table_lookup(shapes->variables, GSIZE_TO_POINTER(variable));
    return shape ? shape_link(shape, offset, 0) : NULL;
}
