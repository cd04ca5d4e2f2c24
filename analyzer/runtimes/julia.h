/* Julia: its variables as roots, followed through the collected heap to the blocks that they hold.
 */
#pragma once

#include "snapshot/runtime.h"

extern const Runtime julia_runtime;
