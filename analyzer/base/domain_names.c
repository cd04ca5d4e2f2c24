#include "base/domain_names.h"

#include "base/format.h"
#include "words.h"

bool domain_matches(const char *wanted, const char *name) {
    if (!wanted) return true;
    size_t length = strlen(wanted);
    return g_ascii_strncasecmp(name, wanted, length) == 0 && (!name[length] || name[length] == '.');
}

void need_domain(const char *option, const char *typed) {
    g_autoptr(GString) lone = g_string_new(NULL);
    g_autoptr(GPtrArray) families = g_ptr_array_new();
    for (const DomainRow *row = domain_rows; row < domain_rows + ROW_COUNT; row++) {
        if (domain_row_is_family(row)) {
            const char *family = text("%.*s", (int)strlen(row->name) - 1, row->name);
            /* All of the kernel's domains have rows, so another name is a slip. */
            if (row->key == KEY_KERNEL_OBJECT ? is_word(typed, family)
                                              : domain_matches(family, typed))
                return;
            g_ptr_array_add(families, (char *)family);
        } else if (is_word(typed, row->name)) {
            return;
        } else if (!strchr(row->name, '.')) {
            g_string_append_printf(lone, "%s, ", row->name);
        }
    }
    fail("%s: '%s' is not %sor a domain under %s", option, typed, lone->str,
         format_list(families, "or"));
}

const char *domain_as_recorded(const char *typed) {
    g_autofree char *name = g_ascii_strdown(typed, -1);
    const DomainRow *row = domain_row_for(name);
    /* A program names its own pools, in any letter case. */
    if (row && row->key == KEY_POOL_BLOCK)
        for (size_t i = strcspn(name, "."); name[i]; i++) name[i] = typed[i];
    return g_intern_string(name);
}

bool domain_is_os(const char *name) { return domain_matches("os", name); }

bool domain_is_gpu_or_pool(const char *name) {
    const DomainRow *row = name ? domain_row_for(name) : NULL;
    return row && domain_row_is_gpu_or_pool(row);
}
