#include "record/descriptors.h"

#include "record/record.h"

#include <errno.h>
#include <fcntl.h>

/* Linux's default for the most that a process may have. */
enum { MOST_DESCRIPTORS = 1 << 20, WORD_BITS = 64 };

/* Races on all but `is_open` only change which descriptors are verified, and when. */
PER_IMAGE static struct {
    uint64_t is_open[MOST_DESCRIPTORS / WORD_BITS];
    int count, most; /* that are open now, and at any time */
    unsigned end;    /* past the highest so far */
    unsigned newest, next_to_verify;
    int domain;
} known;

static uint64_t bit_of(unsigned number) { return UINT64_C(1) << number % WORD_BITS; }

static bool is_known(unsigned number) {
    return number < MOST_DESCRIPTORS && LOAD(known.is_open[number / WORD_BITS]) & bit_of(number);
}

static void forget(unsigned number) {
    if (__atomic_fetch_and(&known.is_open[number / WORD_BITS], ~bit_of(number), __ATOMIC_ACQ_REL) &
        bit_of(number))
        FETCH_ADD(known.count, -1);
}

/* Returns whether it was not known before. */
static bool remember(unsigned number) {
    return !(
        __atomic_fetch_or(&known.is_open[number / WORD_BITS], bit_of(number), __ATOMIC_ACQ_REL) &
        bit_of(number));
}

/* Forgetting and stamping come before asking, so a thread that gets the number meanwhile wins. */
static void verify(unsigned number) {
    if (!is_known(number) || sys(fcntl, number, F_GETFD) != -EBADF) return;
    uint64_t before = clock_ticks();
    forget(number);
    if (sys(fcntl, number, F_GETFD) == -EBADF)
        record_release_at(LOAD(known.domain), before, number);
    else if (remember(number))
        FETCH_ADD(known.count, 1);
}

/* Only a count that keeps reaching new heights could be taken for a leak. So each new height checks
 * the last descriptor, which is the likeliest to be gone, and one more in turn. */
static SLOW_PATH void verify_some(void) {
    verify(LOAD(known.newest));
    unsigned end = LOAD(known.end) ?: 1, number = LOAD(known.next_to_verify);
    for (unsigned tries = 0; tries < WORD_BITS && !is_known(number %= end); tries++) number++;
    verify(number);
    STORE(known.next_to_verify, number + 1);
    if (LOAD(known.count) > LOAD(known.most)) STORE(known.most, LOAD(known.count));
}

void descriptors_opened(int opened, void *frame) {
    unsigned number = opened;
    if (number >= MOST_DESCRIPTORS || wake_flag_is_quiet() || sys_is_borrowed()) return;
    if (!LOAD(known.domain)) STORE(known.domain, record_domain(ROW_OS_DESCRIPTOR, ""));
    record_acquire(LOAD(known.domain), -1, number, 0, frame);
    if (number >= LOAD(known.end)) STORE(known.end, number + 1);
    if (remember(number) && FETCH_ADD(known.count, 1) >= LOAD(known.most)) verify_some();
    STORE(known.newest, number);
}

void descriptors_closing(int number) { descriptors_closing_range(number, number); }

void descriptors_closing_range(unsigned first, unsigned last) {
    bool is_ours = false;
    for (unsigned number = first; number <= last && number < LOAD(known.end); number++) {
        if (!is_known(number)) continue;
        if (!(is_ours = is_ours || !sys_is_borrowed())) return;
        forget(number);
        record_release(LOAD(known.domain), number);
    }
}

void descriptors_verify(void) {
    for (unsigned number = 0; number < LOAD(known.end); number++) verify(number);
}
