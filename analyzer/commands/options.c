#include "commands/commands.h"

#include "base/domain_names.h"
#include "base/format.h"
#include "symbols/module.h"
#include "symbols/suppress.h"

#include <string.h>

char **parse_arguments(char **arguments, const Syntax *syntax) {
    const char *name = arguments[0];
    g_set_prgname(text("seep %s", name));
    g_autoptr(GOptionContext) context = g_option_context_new(syntax->operands);
    g_option_context_set_summary(context, syntax->summary);
    g_option_context_set_strict_posix(context, syntax->options_first);
    if (syntax->options) g_option_context_add_main_entries(context, syntax->options, NULL);
    if (syntax->more_options)
        g_option_context_add_main_entries(context, syntax->more_options, NULL);

    if (syntax->command_options)
        g_option_context_add_main_entries(context, syntax->command_options, NULL);
    if (syntax->more_command_options)
        g_option_context_add_main_entries(context, syntax->more_command_options, NULL);

    /* GLib drops or keeps a "--" by what follows it, so it parses only what comes before. */
    int all = (int)g_strv_length(arguments), count = 1;
    while (count < all && strcmp(arguments[count], "--") != 0) count++;
    char **rest = arguments + count;
    static char **operands;
    operands = g_renew(char *, operands, all + 1);
    memcpy(operands, arguments, count * sizeof(char *));
    operands[count] = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse(context, &count, &operands, &error))
        fail("%s; see 'seep %s --help'", error->message, name);
    bool is_command = *rest && count == 1 && syntax->command_options;
    if (*rest && !syntax->command_options) rest++;
    memcpy(operands + count, rest, (g_strv_length(rest) + 1) * sizeof(char *));

    int given = (int)g_strv_length(operands + 1) - is_command;
    if (given < syntax->least)
        fail("%s needs %s; see 'seep %s --help'", name, syntax->operands, name);
    if (given > syntax->most && !is_command)
        fail("%s does not take '%s'; see 'seep %s --help'", name, operands[1 + syntax->most], name);
    return operands + 1;
}

int need_count(const char *option, const char *typed, int otherwise) {
    if (!typed) return otherwise;
    g_autofree char *digits = g_strstrip(g_strdup(typed));
    guint64 value;
    if (!g_ascii_string_to_unsigned(digits, 10, 0, G_MAXINT, &value, NULL))
        fail("%s: '%s' is not a whole number", option, typed);
    return (int)value;
}

static struct {
    char *from, *to, *pid, *domain, *sysroot, **suppress, **skip, **harness, **only, **except;
    gboolean all_frames;
} typed;

const GOptionEntry selection_options[] = {
    TEXT_OPTION("from", &typed.from, "TIME",
                "Judge growth from TIME on: 90s, 5min, 50% or mark:12"),
    TEXT_OPTION("to", &typed.to, "TIME", "Judge growth up to TIME"),
    TEXT_OPTION("pid", &typed.pid, "N", "Only this process"),
    {"only", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &typed.only,
     "Only the processes of this program or script", "NAME"},
    {"except", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &typed.except,
     "Not the processes of this program or script", "NAME"},
    TEXT_OPTION("domain", &typed.domain, "NAME",
                "Only this domain (heap, cuda.device) or family (cuda)"),
    {"suppress", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &typed.suppress,
     "Ignore what FILE lists, in LeakSanitizer's or Valgrind's format", "FILE"},
    {"skip", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &typed.skip,
     "Treat FUNCTION as an allocator, so that its caller gets the blame", "FUNCTION"},
    {"harness", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &typed.harness,
     "Ignore what this Python package, such as a test runner, both makes and keeps", "PACKAGE"},
    TEXT_OPTION("sysroot", &typed.sysroot, "DIR", "Where the traced machine's files are"),
    FLAG_OPTION("all-frames", &typed.all_frames, "Show every frame, the interpreter's too"),
    {0},
};

static void need_names(char **names, const char *option, const char *of_what) {
    for (; names && *names; names++)
        if (!*g_strstrip(*names)) fail("%s needs the name of %s", option, of_what);
}

ReportOptions selection(void) {
    static Suppressions *suppressions;
    if (!suppressions) suppressions = suppressions_read(typed.suppress);
    if (typed.sysroot && !g_file_test(typed.sysroot, G_FILE_TEST_IS_DIR))
        fail("--sysroot: %s is not a folder", typed.sysroot);
    if (typed.sysroot && !module_sysroot)
        module_sysroot = g_canonicalize_filename(typed.sysroot, NULL);
    need_names(namer_skipped = typed.skip, "--skip", "a function");
    need_names(typed.harness, "--harness", "a Python package");
    need_names(typed.only, "--only", "a program or a script");
    need_names(typed.except, "--except", "a program or a script");
    if (typed.domain) need_domain("--domain", g_strstrip(typed.domain));
    return (ReportOptions){.from = need_moment("--from", typed.from, false),
                           .to = need_moment("--to", typed.to, false),
                           .pid = need_count("--pid", typed.pid, 0),
                           .only = typed.only,
                           .except = typed.except,
                           .domain = typed.domain,
                           .suppressions = suppressions,
                           .harness = typed.harness,
                           .all_frames = typed.all_frames,
                           .progress = true};
}
