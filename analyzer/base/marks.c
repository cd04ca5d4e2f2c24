#include "base/marks.h"

Marks marks_new(void) { return (Marks){ARRAY_OF(double), ARRAY_OF(double), ARRAY_OF(MarkLabel)}; }

Marks marks_share(const Marks *marks) {
    return (Marks){g_array_ref(marks->times), g_array_ref(marks->counts),
                   g_array_ref(marks->labels)};
}

void marks_clear(Marks *marks) {
    g_array_unref(marks->times);
    g_array_unref(marks->counts);
    g_array_unref(marks->labels);
}

double marks_before(const Marks *marks, double time) {
    size_t count = count_up_to((double *)marks->times->data, marks->times->len, time);
    return count ? AT(double, marks->counts, count - 1) : 0;
}
