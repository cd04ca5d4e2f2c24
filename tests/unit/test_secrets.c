#include "secrets.h"
#include "unit.h"

#include <glib.h>

/* Here "|" ends an argument. */
static char *copy_of(const char *command, size_t capacity) {
    g_autofree char *arguments = g_strdelimit(g_strdup(command), "|", 0);
    char *out = memset(g_malloc(capacity), 1, capacity);
    size_t size = secrets_copy_command(out, capacity, arguments, strlen(command) + 1);
    assert_in_range(size, 1, capacity);
    assert_int_equal(out[size - 1], 0);
    for (size_t i = 0; i + 1 < size; i++)
        if (!out[i]) out[i] = '|';
    return out;
}

static const char *const with_secrets[][2] = {
    {"app|--password=hunter2|-v", "app|--password=***|-v"},
    {"app|--password=two words", "app|--password=***"},
    {"app|--DB-Password|hunter2|run", "app|--DB-Password|***|run"},
    {"app|--api_key|-hunter2", "app|--api_key|***"},
    {"java|-Dstore.keyPass=hunter2|Main", "java|-Dstore.keyPass=***|Main"},
    {"env|SECRET_KEY_BASE=hunter2|app", "env|SECRET_KEY_BASE=***|app"},
    {"redis-server|--requirepass|hunter2", "redis-server|--requirepass|***"},
    {"psql|postgres://ann:hun/ter@2@db:5432/x", "psql|postgres://ann:***@db:5432/x"},
    {"app|--url=redis://:hunter2@cache", "app|--url=redis://:***@cache"},
    {"app|jdbc:mysql://ann:hunter2@db", "app|jdbc:mysql://ann:***@db"},
    {"app|ann:hunter2@tcp(db)/x", "app|ann:***@tcp(db)/x"},
    {"psql|host=db password=hunter2 port=1", "psql|host=db password=*** port=1"},
    {"psql|host=db password = 'hun ter\\'2' port=1", "psql|host=db password = '***' port=1"},
    {"app|Server=db;Pwd=hunter2;", "app|Server=db;Pwd=***"},
    {"wget|https://site/x?a=1&access_token=hunter2", "wget|https://site/x?a=1&access_token=***"},
    {"curl|-H|Authorization: Bearer hunter2|site", "curl|-H|Authorization: ***|site"},
    {"sh|-c|get -H 'X-Api-Key: hun ter2' site", "sh|-c|get -H 'X-Api-Key: ***' site"},
    {"sh|-c|app --token hunter2 && ls", "sh|-c|app --token *** && ls"},
    {"app|{\"user\": \"ann\", \"password\": \"hunter2\"}",
     "app|{\"user\": \"ann\", \"password\": \"***\"}"},
    {"/usr/bin/mysql|-phunter2|shop", "/usr/bin/mysql|-p***|shop"},
    {"sh|-c|exec sshpass -p hunter2 ssh db", "sh|-c|exec sshpass -p *** ssh db"},
    {"app|--no-auth|-password|hunter2|run", "app|--no-auth|***|***|run"},
    {"sshpass|-phunter2|ssh", "sshpass|-p***|ssh"},
    {"curl|-su|ann:hunter2|site", "curl|-su|***|site"},
    {"git|clone|https://hunter2@site/x", "git|clone|https://***@site/x"},
    {"app|--api-keys|hunter2|/password:hunter2", "app|--api-keys|***|/password:***"},
    {"python3|-c|env[\"API_TOKEN\"]=\"hunter2\"; go()",
     "python3|-c|env[\"API_TOKEN\"]=\"***\"; go()"},
    {"python3|-c|run(['app', '--password', 'hunter2'])",
     "python3|-c|run(['app', '--password', '***'])"},
    {"sh|-c|app \"{\\\"password\\\": \\\"hunter2\\\"}\" x",
     "sh|-c|app \"{\\\"password\\\": \\\"***\" x"},
    {"sh|-c|app --password \\\n hunter2 x", "sh|-c|app --password \\\n *** x"},
    {"sh|-ec|PGPASSWORD=hunter2 psql shop", "sh|-ec|PGPASSWORD=*** psql shop"},
    {"app|--password=\"hunter2", "app|--password=***"},
    {"timeout|9|curl|-u|ann:hunter2|site", "timeout|9|curl|-u|***|site"},
    {"aws|configure|set|aws_secret_access_key|hunter2",
     "aws|configure|set|aws_secret_access_key|***"},
    {"app|xy_a1B2c3D4e5F6g7H8i9J0k1", "app|xy_***"},
};

static const char *const without_secrets[] = {
    "python3|train.py|--tokenizer|gpt2|--max-tokens=512|--model|org/Some-Model-3-8B-Instruct",
    "server|-p|8080|-a|127.0.0.1:80|--url=https://site:8443/path",
    "/store/0c5a1b2c3d4e5f6a7b8c9d0e1f2a3b4c-app/bin/auth|config.toml|--seed|179836982217401493000",
    "cc|-pthread|-pipe|-o|x|x.c",
    "app|--no-auth|--verbose||--password=|last",
    "build/TestHttp2ConnectionPooling|TestHttp2ConnectionPooling|auth:app|-k|auth|tests/x.py",
    "ssh|ann@db|größe",
};

TEST(secrets_are_masked) {
    for (size_t i = 0; i < G_N_ELEMENTS(with_secrets); i++) {
        g_autofree char *copy = copy_of(with_secrets[i][0], 256);
        assert_string_equal(copy, with_secrets[i][1]);
    }
}

TEST(other_arguments_stay) {
    for (size_t i = 0; i < G_N_ELEMENTS(without_secrets); i++) {
        g_autofree char *copy = copy_of(without_secrets[i], 256);
        assert_string_equal(copy, without_secrets[i]);
    }
}

TEST(a_command_that_is_cut_shows_no_part_of_a_secret) {
    for (size_t i = 0; i < G_N_ELEMENTS(with_secrets); i++)
        for (size_t capacity = 1; capacity < strlen(with_secrets[i][0]); capacity++) {
            g_autofree char *cut = copy_of(with_secrets[i][0], capacity);
            assert_true(g_str_has_prefix(with_secrets[i][1], cut));
        }
}

TEST(any_text_is_copied_within_its_room) {
    static const char *const pieces[] = {"key", "-p", "mysql", "=", ":",   "@",  "'",   "\"",
                                         "\\",  " ",  "|",     "/", "://", "a1", "\xff"};
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) command = g_string_new(NULL);
        for (int n = g_rand_int_range(dice, 0, 12); n--;)
            g_string_append(command, pieces[g_rand_int_range(dice, 0, G_N_ELEMENTS(pieces))]);
        g_free(copy_of(command->str, g_rand_int_range(dice, 1, 40)));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_are_masked),
        cmocka_unit_test(other_arguments_stay),
        cmocka_unit_test(a_command_that_is_cut_shows_no_part_of_a_secret),
        cmocka_unit_test(any_text_is_copied_within_its_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
