/* A JIT compiler goes on warming up, now and then, long after the loop has begun. Where the loop
 * itself makes few calls, those of the compiler look like its work. */
#include "report/verdict/internal.h"

#include "report/verdict/unmarked.h"

/* Growth is warm-up if this share of it came while new code ran. */
#define WITH_NEW_CODE_SHARE 0.5

bool may_be_late_warm_up(const Work *work, Span loop, const GPtrArray *accounts, bool is_slight) {
    if (!keeps_meeting_new_code(work, loop)) return false;
    /* The smallest compilations bring no new stack, so nothing tells when they ran. */
    if (is_slight) return true;
    double gain = 0, with_new_code = 0;
    FOR_EACH (Account, account, accounts) {
        int64_t level = 0;
        for (SeriesReader reader = series_read(account->levels);
             series_next(&reader) && (int)reader.point.index <= loop.end;
             level = reader.point.level) {
            int bucket = (int)reader.point.index;
            if (bucket <= loop.start) continue;
            double change = (double)(reader.point.level - level);
            gain += change;
            with_new_code += runs_new_code(work, bucket) ? change : 0;
        }
    }
    return with_new_code > WITH_NEW_CODE_SHARE * gain;
}
