#include "commands/commands.h"
#include "record/launch/program.h"
#include "record/snapshot/queue.h"
#include "report/model/questions.h"

#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>

static const struct {
    const char *name, *summary;
    int (*run)(char **arguments);
} commands[] = {
    {"run", "Record a command and its children", command_run},
    {"attach", "Record a process that is already running", command_attach},
    {"inspect", "Say who holds the memory of any process, or of a core file", command_inspect},
    {"report", "Say what grows, how fast, and who holds it", command_report},
    {"check", "Fail a CI step when memory grows or passes a budget", command_check},
    {"diff", "Compare the growth in two traces", command_diff},
    {"watch", "Follow a running trace", command_watch},
    {"mark", "End an iteration from outside the program", command_mark},
    {"snapshot", "Find out now who holds a running program's memory", command_snapshot},
    {"export", "Write a trace as massif, pprof or folded stacks", command_export},
};

static int print_help(void) {
    puts("Usage: seep COMMAND [OPTION...] ...\n\nFind what grows in a program's memory:\n\n"
         "  seep run -o trace -- python train.py\n  seep report trace\n\nCommands:");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        printf("  %-10s%s\n", commands[i].name, commands[i].summary);
    puts("\n'seep COMMAND --help' lists a command's options; 'seep --version' prints the version.\n"
         "'seep --shim' prints the path of libseep.so, for LD_PRELOAD.");
    finish_stdout();
    return 0;
}

/* Each process of a trace needs much the same arrays as the last. Giving them back to the kernel in
 * between would interrupt every thread, and fault them in again. */
static void keep_freed_memory(void) {
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
}

int main(int count, char **arguments) {
    keep_freed_memory();
    queue_upcall_questions = questions_of;
    setlocale(LC_CTYPE, "C.UTF-8");
    if (count < 2) fail("no command given; see 'seep --help'");
    const char *name = arguments[1];
    if (strcmp(name, "help") == 0 && count == 3) /* as 'seep COMMAND --help' */
        name = arguments[1] = arguments[2], arguments[2] = "--help";
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)
        return print_help();
    if (strcmp(name, "--version") == 0) {
        puts("seep " SEEP_VERSION);
        return 0;
    }
    if (strcmp(name, "--shim") == 0) {
        puts(program_find_shim(true));
        return 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (strcmp(name, commands[i].name) == 0) return commands[i].run(arguments + 1);
    fail("'%s' is not a command; see 'seep --help'", name);
}
