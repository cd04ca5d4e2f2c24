/* A *typed path* leads from a variable to an object as the language would write it, such as
 * "logging.Logger.manager.loggerDict[…]". It is made of the names of slots. */
#pragma once

/* Before a step that cannot be written: the type of the next object, or a function's variable. A
 * slot's name starts with it only for such a variable, where a path can begin again. */
#define PATH_JUMP " → "
/* Between a function and its variable. */
#define PATH_LOCALS ".<locals>"
/* Any item of a container. */
#define PATH_ITEM "[…]"
