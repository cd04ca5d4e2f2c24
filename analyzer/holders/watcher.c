#include "holders/watcher.h"
Watcher *watcher_new(const char *folder) { fail("%s: todo", folder); }
void watcher_free(Watcher *watcher) { (void)watcher; }
void watcher_poll(Watcher *watcher) { (void)watcher; }
