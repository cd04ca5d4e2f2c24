#include <stdlib.h>
#include <string.h>

char *plugin_copy(const char *text) {
    return memcpy(malloc(strlen(text) + 1), text, strlen(text) + 1);
}

void plugin_free(void *block) { free(block); }
