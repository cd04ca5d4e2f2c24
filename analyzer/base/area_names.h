/* What seep calls the mappings that have no name of their own. Samples store these texts. */
#pragma once

#define AREA_ANONYMOUS "anonymous memory"
#define AREA_THREAD_STACKS "thread stacks"
#define AREA_BREAK "the heap that brk extends"
#define AREA_MAIN_STACK "the main thread's stack"
#define AREA_STATIC "the static data of "
#define AREA_SHARED "shared memory "
