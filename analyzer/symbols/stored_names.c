#include "symbols/stored_names.h"

#include "base/codec.h"
#include "symbols/dwarf.h"
#include "trace/parts.h"
#include "trace_format.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define NAMES_MAGIC "seepnms\n"
enum { NAMES_VERSION = 1 };

typedef struct {
    char magic[8];
    uint64_t version;
    FilePart body;
} NamesHeader;

StoredNames *stored_names_new(void) {
    StoredNames names = {g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
                         {g_hash_table_new_full(NULL, NULL, NULL, g_free),
                          g_hash_table_new_full(NULL, NULL, NULL, g_free)}};
    return g_memdup2(&names, sizeof names);
}

void stored_names_free(StoredNames *names) {
    g_hash_table_unref(names->scopes);
    g_hash_table_unref(names->variables[false]), g_hash_table_unref(names->variables[true]);
    g_free(names);
}

/* Each of these two takes NULL when it reads, and returns what it has coded. */

static void *code_scopes(Codec *codec, void *value) {
    GArray *scopes = value ?: ARRAY_OF(StoredScope);
    CODE_EACH (codec, StoredScope, scope, scopes) {
        CODE_TEXT(codec, scope->name), CODE_TEXT(codec, scope->file);
        CODE_BELOW(codec, scope->line, INT32_MAX);
    }
    codec_expect(codec, scopes->len && scopes->len <= MAX_SCOPES);
    return scopes;
}

static void *code_variable(Codec *codec, void *value) {
    Variable *variable = value ?: g_new0(Variable, 1);
    CODE_TEXT(codec, variable->name), CODE(codec, variable->start);
    CODE_TEXT(codec, variable->field.members), CODE_TEXT(codec, variable->field.type);
    return variable;
}

static void code_table(Codec *codec, GHashTable *table, void *(*code)(Codec *, void *)) {
    g_autoptr(GArray) offsets = ARRAY_OF(uint64_t);
    GHashTableIter each;
    g_hash_table_iter_init(&each, table);
    for (void *offset; g_hash_table_iter_next(&each, &offset, NULL);)
        APPEND(uint64_t, offsets, GPOINTER_TO_SIZE(offset));
    CODE_EACH (codec, uint64_t, offset, offsets) {
        void *key = GSIZE_TO_POINTER(CODE(codec, *offset));
        if (codec_reads(codec))
            g_hash_table_insert(table, key, code(codec, NULL));
        else
            code(codec, g_hash_table_lookup(table, key));
    }
}

static void code_names(Codec *codec, StoredNames *names) {
    code_table(codec, names->scopes, code_scopes);
    code_table(codec, names->variables[false], code_variable);
    code_table(codec, names->variables[true], code_variable);
}

StoredNames *stored_names_read(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return NULL;
    NamesHeader header;
    bool is_known = pread(file, &header, sizeof header, 0) == sizeof header &&
                    memcmp(header.magic, NAMES_MAGIC, sizeof header.magic) == 0 &&
                    header.version == NAMES_VERSION;
    g_autoptr(GBytes) body = is_known ? part_read(file, sizeof header, header.body) : NULL;
    close(file);
    if (!body) return NULL;
    StoredNames *names = stored_names_new();
    Codec codec = {.in = cursor_over_bytes(body)};
    code_names(&codec, names);
    if (codec_has_failed(&codec)) g_clear_pointer(&names, stored_names_free);
    return names;
}

bool stored_names_write(StoredNames *names, const char *path) {
    g_autoptr(GString) body = g_string_new(NULL),
                       out = g_string_set_size(g_string_new(NULL), sizeof(NamesHeader));
    code_names(&(Codec){body}, names);
    NamesHeader header = {.version = NAMES_VERSION, .body = part_append(out, body->str, body->len)};
    memcpy(header.magic, NAMES_MAGIC, sizeof header.magic);
    memcpy(out->str, &header, sizeof header);
    return g_file_set_contents_full(path, out->str, (gssize)out->len,
                                    G_FILE_SET_CONTENTS_CONSISTENT, TRACE_FILE_MODE, NULL);
}
