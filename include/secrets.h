/* Copies a command line without its passwords and tokens. The shim does this before it writes one,
 * and the analyzer for an attached process and for an older trace. Uses no locale and no heap.
 *
 * A secret is known by what stands before it, or by looking random. Hiding too much costs little,
 * so every doubt goes that way. An argument may be a whole script, so each is read word by word. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define SECRET_MASK "***"
#define SECRET_BLANKS " \t\r\n"
#define SECRET_QUOTES "\"'"
/* What can stand between a name and its value, in a shell, in JSON or in a script. */
#define SECRET_BETWEEN "=:,]\\" SECRET_QUOTES SECRET_BLANKS

/* A run of letters and digits looks random from the first length on if it has a few digits, and
 * from the second in any case. */
enum { SECRET_MIXED_RUN = 20, SECRET_ANY_RUN = 32, SECRET_FEW_DIGITS = 2 };

typedef struct {
    char *at, *end;      /* the room that is left */
    bool hides_next;     /* the last argument ended with the name of a secret */
    bool is_script;      /* the last argument was a shell's -c */
    const char *options; /* that take a secret, of a program that was named; or NULL */
} MaskedCommand;

static inline bool secret_is_digit(char c) { return c >= '0' && c <= '9'; }
static inline bool secret_is_letter(char c) { return (c | 32) >= 'a' && (c | 32) <= 'z'; }
static inline bool secret_is_one_of(char c, const char *set) { return c && strchr(set, c); }

static inline size_t secret_run(const char *text, const char *also) {
    size_t n = 0;
    while (secret_is_letter(text[n]) || secret_is_digit(text[n]) || secret_is_one_of(text[n], also))
        n++;
    return n;
}

/* Whether `name` has one of the lower-case `words`, each of which a space ends. */
static inline bool secret_name_has(const char *name, size_t length, const char *words,
                                   bool at_end) {
    for (size_t size; (size = strcspn(words, " ")); words += size + 1)
        for (size_t start = at_end && length > size ? length - size : 0; start + size <= length;
             start++) {
            size_t same = 0;
            while (same < size && (name[start + same] | 32) == words[same]) same++;
            if (same == size) return true;
        }
    return false;
}

/* The last two lists count only at the end, which spares --tokenizer and --max-tokens. The words of
 * the last are too common to count alone, without a dash or an "=". */
static inline bool secret_is_named(const char *name, size_t length) {
    bool is_plain_word = secret_run(name, "") == length && name[length] != '=';
    return secret_name_has(name, length,
                           "passw passphrase secret credential apikey api-key api_key ", false) ||
           secret_name_has(name, length, "token authorization bearer cookie pwd ", true) ||
           (!is_plain_word &&
            secret_name_has(name, length, "pass pw key auth sig signature ", true));
}

/* Elsewhere -p is a port, and -a anything. */
static inline const char *secret_options_of(const char *program) {
    static const char *const table[][2] = {{"mysql", "-p "},
                                           {"mariadb", "-p "},
                                           {"mongo", "-p "},
                                           {"sshpass", "-p "},
                                           {"login", "-p "},
                                           {"7z", "-p "},
                                           {"redis-", "-a AUTH auth "},
                                           {"valkey-", "-a AUTH auth "},
                                           {"http", "-a "},
                                           {"ldap", "-w "},
                                           {"sqlcmd", "-P "},
                                           {"ipmitool", "-P "},
                                           {"mosquitto_", "-P "},
                                           {"zip", "-P "},
                                           {"unzip", "-P "},
                                           {"smbclient", "-U "},
                                           {"curl", "-u -U -b --user --proxy-user "}};
    for (size_t i = 0; i < sizeof table / sizeof *table; i++)
        if (strncmp(program, table[i][0], strlen(table[i][0])) == 0) return table[i][1];
    return NULL;
}

/* The length of the one that `word` starts with, or 0. */
static inline size_t secret_option_in(const char *word, const char *options) {
    for (size_t size; options && (size = strcspn(options, " ")); options += size + 1)
        if (strncmp(word, options, size) == 0) return size;
    return 0;
}

/* The same for short options that are run together, as in -su. */
static inline size_t secret_cluster_in(const char *word, const char *options) {
    size_t length = *word == '-' ? 1 + secret_run(word + 1, "") : 0;
    char last[] = {'-', word[length ? length - 1 : 0], 0};
    return length > 2 && secret_option_in(last, options) ? length : 0;
}

/* Always leaves room for the argument's NUL. */
static inline void secret_put(MaskedCommand *out, const char *text, size_t length) {
    for (; length && out->at + 1 < out->end; length--) *out->at++ = *text++;
}

/* What was taken for a value may be an option that takes a secret itself: --no-auth -password X. */
static inline bool secret_is_option(const MaskedCommand *out, const char *word, size_t length) {
    return *word == '-' &&
           (secret_option_in(word, out->options) == length || secret_is_named(word, length));
}

/* Masks the value that follows the name of a secret, and returns what comes after it. It runs to
 * its closing quote, or else is one word, or the rest of a header. If `is_whole`, the argument is
 * nothing but the name and the value. */
static inline const char *secret_hide_value(MaskedCommand *out, const char *after_name,
                                            bool is_whole) {
    size_t between = is_whole && *after_name == '=' ? 1 : strspn(after_name, SECRET_BETWEEN);
    const char *value = after_name + between;
    char quote[] = {value[-1], 0};
    const char *ends = is_whole                                  ? ""
                       : secret_is_one_of(*quote, SECRET_QUOTES) ? quote
                       : memchr(after_name, ':', between)        ? SECRET_QUOTES
                                                                 : SECRET_BLANKS;
    secret_put(out, after_name, between);
    out->hides_next = !*value && !memchr(after_name, '=', between);
    if (*value) secret_put(out, SECRET_MASK, strlen(SECRET_MASK));
    const char *end = value;
    while (*end && !secret_is_one_of(*end, ends)) end += 1 + (*end == '\\' && end[1]);
    while (secret_is_option(out, value, end - value)) {
        value = end + strspn(end, SECRET_BLANKS), end = value + strcspn(value, SECRET_BLANKS);
        out->hides_next = !*value;
    }
    return end;
}

/* The "@" that ends a login, if one starts after `at`: USER:PASSWORD@HOST, or ://TOKEN@HOST. */
static inline const char *secret_end_of_login(const char *argument, const char *at) {
    if (at - argument >= 2 && strncmp(at - 2, "://", 3) == 0) {
        const char *end = at + 1 + strcspn(at + 1, "@:/" SECRET_BLANKS);
        if (*end == '@') return (const char *)memrchr(end, '@', strcspn(end, "/" SECRET_BLANKS));
    }
    const char *end = *at == ':' ? memrchr(at, '@', strcspn(at, SECRET_BLANKS)) : NULL;
    return end && !memmem(at, end - at, "://", 3) ? end : NULL;
}

static inline bool secret_looks_random(const char *run, size_t length) {
    size_t digits = 0;
    for (size_t i = 0; i < length; i++) digits += secret_is_digit(run[i]);
    return digits < length &&
           length >= (digits >= SECRET_FEW_DIGITS ? SECRET_MIXED_RUN : SECRET_ANY_RUN);
}

static inline void secret_put_name(MaskedCommand *out, const char *name, size_t length,
                                   bool is_file) {
    for (size_t done = 0, run; done < length; done += run) {
        run = secret_run(name + done, "") ?: 1;
        if (!is_file && secret_looks_random(name + done, run))
            secret_put(out, SECRET_MASK, strlen(SECRET_MASK));
        else
            secret_put(out, name + done, run);
    }
}

/* Copies one name, or one other character, and returns what follows. */
static inline const char *secret_step(MaskedCommand *out, const char *argument, const char *at) {
    const char *login_end = secret_end_of_login(argument, at);
    if (login_end)
        return secret_put(out, at, 1), secret_put(out, SECRET_MASK, strlen(SECRET_MASK)), login_end;
    size_t length = secret_run(at, "_-.");
    if (!length) return secret_put(out, at, 1), at + 1;
    bool is_whole = at == argument && !out->is_script;
    size_t option = secret_option_in(at, out->options) ?: secret_cluster_in(at, out->options);
    if (option) return secret_put(out, at, option), secret_hide_value(out, at + option, is_whole);

    const char *after = at + length;
    bool follows_slash = at > argument && at[-1] == '/';
    secret_put_name(out, at, length, (follows_slash || *after == '/') && !strstr(argument, "://"));
    if (*after != ':') out->options = secret_options_of(at) ?: out->options;
    bool has_value =
        follows_slash ? secret_is_one_of(*after, "=:") : !*after || strchr(SECRET_BETWEEN, *after);
    return has_value && secret_is_named(at, length) ? secret_hide_value(out, after, is_whole)
                                                    : after;
}

/* Adds an argument and its NUL, as far as there is room. */
static inline void secrets_put_argument(MaskedCommand *out, const char *argument) {
    if (out->at == out->end) return;
    bool is_secret = out->hides_next && strncmp(argument, "--", 2) != 0;
    out->hides_next = is_secret && secret_is_option(out, argument, strlen(argument));
    if (is_secret) secret_put(out, SECRET_MASK, strlen(SECRET_MASK));
    for (const char *at = argument; !is_secret && *at && out->at + 1 < out->end;)
        at = secret_step(out, argument, at);
    *out->at++ = 0;
    size_t length = *argument == '-' ? secret_run(argument + 1, "") : 0;
    out->is_script = length && argument[length] == 'c' && !argument[length + 1];
}

/* Fills `command` from arguments that each end with NUL, and returns the bytes used. */
static inline size_t secrets_copy_command(char *command, size_t capacity, const char *arguments,
                                          size_t size) {
    MaskedCommand out = {command, command + capacity};
    for (const char *argument = arguments; argument < arguments + size;
         argument += strlen(argument) + 1)
        secrets_put_argument(&out, argument);
    return out.at - command;
}
