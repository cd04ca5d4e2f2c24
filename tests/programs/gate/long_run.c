/* Makes many blocks, of which a thousand are live at a time. Usage: long_run BLOCKS */
#include <seep.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    static void *volatile live[1000];
    for (long i = 0, blocks = argc > 1 ? strtol(argv[1], NULL, 10) : 0; i < blocks; i++) {
        free(live[i % 1000]);
        live[i % 1000] = malloc(1 + i % 300);
        if (i % 10000 == 0) seep_mark("batch");
    }
    return 0;
}
