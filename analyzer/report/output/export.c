#include "report/output/export.h"

#include "base/format.h"

static const ExportFormat formats[] = {
    {"massif", massif_write, true},
    {"pprof", pprof_write, false},
    {"folded", folded_write, false},
};

const ExportFormat *export_format(const char *typed) {
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (is_word(typed, formats[i].name)) return &formats[i];
    return NULL;
}

const char *export_format_names(void) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        g_ptr_array_add(names, (char *)formats[i].name);
    return format_list(names, "or");
}
