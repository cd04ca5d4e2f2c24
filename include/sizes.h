/* SIZE as users type it, for both flags and SEEP_ variables. Uses no locale and no heap, because
 * the shim reads its variables before libc is ready. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SAMPLE_MAX (UINT64_C(1) << 30)

static inline const char *skip_blanks(const char *text) {
    while (*text == ' ' || (*text >= '\t' && *text <= '\r')) text++;
    return text;
}

/* Reads "12" or "1.5". Returns what follows it and any blanks, or NULL. */
static inline const char *scan_decimal(const char *text, double *value) {
    double scale = 1;
    bool digits = false, point = false;
    *value = 0;
    for (text = skip_blanks(text);; text++) {
        if (*text == '.' && !point) {
            point = true;
        } else if (*text >= '0' && *text <= '9') {
            digits = true;
            *value = *value * 10 + (*text - '0');
            if (point) scale *= 10;
        } else {
            *value /= scale;
            return digits ? skip_blanks(text) : 0;
        }
    }
}

/* kB, MB, GB and TB are powers of 1000; KiB and a bare k, and so on, are powers of 1024. */
static inline const char *scan_size(const char *text, double *bytes) {
    if (!(text = scan_decimal(text, bytes))) return 0;
    int power = 0;
    for (int i = 0; i < 4; i++)
        if ((*text | 0x20) == "kmgt"[i]) power = i + 1;
    if (power) text++;
    bool binary = power && (*text | 0x20) == 'i';
    if (binary) text++;
    bool has_b = (*text | 0x20) == 'b';
    if (has_b) text++;
    if (has_b && (text[0] | 0x20) == 'y' && (text[1] | 0x20) == 't' && (text[2] | 0x20) == 'e')
        text += (text[3] | 0x20) == 's' ? 4 : 3;
    while (power--) *bytes *= has_b && !binary ? 1000 : 1024;
    return *bytes < 0x1p62 ? skip_blanks(text) : 0;
}

static inline bool parse_size(const char *text, uint64_t *size) {
    double bytes;
    if (!(text = scan_size(text, &bytes)) || *text) return false;
    *size = (uint64_t)(bytes + 1e-6);
    return true;
}
