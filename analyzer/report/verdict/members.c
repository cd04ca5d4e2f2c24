#include "report/verdict/members.h"

static void free_member(void *member) {
    g_ptr_array_unref(((Member *)member)->accounts);
    g_free(member);
}

static bool any_gain(const Axis *axis, const GPtrArray *accounts) {
    g_autoptr(GPtrArray) one = g_ptr_array_new();
    g_ptr_array_set_size(one, 1);
    FOR_EACH (Account, account, accounts) {
        one->pdata[0] = account;
        if (account->lineage || judge_accounts(axis, one).gain > 0) return true;
    }
    return false;
}

static int64_t highest_level(const Axis *axis, const Account *account) {
    int64_t highest = 0;
    for (SeriesReader reader = series_read(account->levels);
         series_next(&reader) && (int)reader.point.index <= axis->span.end;)
        highest = MAX(highest, reader.point.level);
    return highest;
}

/* The accounts of one lineage whose innermost frame is the same line of source. */
typedef struct {
    uint32_t lineage;
    const void *function; /* its name, or else the frame */
    int line;
    const Stack *stack; /* of the one in which the buffer was largest */
    int64_t highest;
} Buffer;

static guint hash_buffer(const void *buffer) { return ((Buffer *)buffer)->lineage; }

static gboolean is_same_buffer(const void *a, const void *b) {
    const Buffer *first = a, *second = b;
    return first->lineage == second->lineage && first->function == second->function &&
           first->line == second->line;
}

static Buffer *buffer_of(GHashTable *buffers, const SiteNames *names, const Account *account) {
    const Stack *stack = names->stack(names->context, account);
    Buffer key = {account->lineage, .stack = stack};
    if (stack->depth)
        key.function = (const void *)stack->frames[0]->function ?: stack->frames[0],
        key.line = stack->frames[0]->line;
    Buffer *buffer = g_hash_table_lookup(buffers, &key);
    if (!buffer) g_hash_table_add(buffers, buffer = g_memdup2(&key, sizeof key));
    return buffer;
}

static GHashTable *find_buffers(const SiteNames *names, const Axis *axis,
                                const GPtrArray *accounts) {
    GHashTable *buffers = g_hash_table_new_full(hash_buffer, is_same_buffer, g_free, NULL);
    FOR_EACH (Account, account, accounts) {
        if (!account->lineage) continue;
        Buffer *buffer = buffer_of(buffers, names, account);
        int64_t highest = highest_level(axis, account);
        if (highest > buffer->highest)
            buffer->highest = highest, buffer->stack = names->stack(names->context, account);
    }
    return buffers;
}

GPtrArray *members_of(const SiteNames *names, const Axis *axis, const GPtrArray *moved) {
    GPtrArray *members = g_ptr_array_new_with_free_func(free_member);
    if (!any_gain(axis, moved)) return members;
    g_autoptr(GHashTable) by_stack = g_hash_table_new(NULL, NULL),
                          buffers = find_buffers(names, axis, moved);
    FOR_EACH (Account, account, moved) {
        const Stack *stack = account->lineage ? buffer_of(buffers, names, account)->stack
                                              : names->stack(names->context, account);
        Member *member = g_hash_table_lookup(by_stack, stack);
        if (!member) {
            member =
                g_memdup2(&(Member){.stack = stack, .accounts = g_ptr_array_new()}, sizeof(Member));
            g_hash_table_insert(by_stack, (void *)stack, member);
            g_ptr_array_add(members, member);
        }
        g_ptr_array_add(member->accounts, account);
    }
    FOR_EACH (Member, member, members) member->judgement = judge_accounts(axis, member->accounts);
    return members;
}
