/* Runs itself through system and popen from another folder, before and after it clears its
 * environment. EXPECT: leak_in_command 4400
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <string.h>
#include <sys/stat.h>

LEAK(leak_in_command, 1100)

static void run_both(const char *self) {
    char command[4200], answer[16] = "";
    snprintf(command, sizeof command, "'%s' child >/dev/null; exit 3", self);
    int status = system(command);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 3);
    snprintf(command, sizeof command, "'%s' child", self);
    FILE *pipe = popen(command, "r");
    CHECK(pipe && fgets(answer, sizeof answer, pipe) && pclose(pipe) == 0);
    CHECK(strcmp(answer, "ok\n") == 0);
}

int main(int count, char **arguments) {
    if (count > 1) {
        leak_in_command();
        return say_ok();
    }
    CHECK(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
    run_both(arguments[0]);
    CHECK(clearenv() == 0);
    run_both(arguments[0]);
    CHECK(environ == NULL && rmdir("../elsewhere") == 0);
    return say_ok();
}
