/* Makes each global variable of a Python module a root with a name, such as "train.history". Names
 * of variables are the only text that is read from objects. */
#pragma once

#include "snapshot/graph.h"

/* Call after graph_scan_blocks. */
void python_globals_scan(Graph *graph);
