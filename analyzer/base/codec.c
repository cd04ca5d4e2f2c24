#include "base/codec.h"

#include <math.h>
#include <string.h>

/* No real quantity is larger, and sums of many such still fit. */
#define LARGEST (INT64_C(1) << 58)

uint64_t codec_number(Codec *codec, uint64_t value, uint64_t limit) {
    if (codec_reads(codec))
        value = cursor_number(&codec->in);
    else
        append_number(codec->out, value);
    codec_expect(codec, value < limit || limit == UINT64_MAX);
    return codec->in.overran ? 0 : value;
}

uint64_t codec_rising(Codec *codec, uint64_t value, uint64_t last, uint64_t limit) {
    return last + codec_number(codec, MAX(value, last) - last, limit > last ? limit - last : 0);
}

int64_t codec_signed(Codec *codec, int64_t value) {
    uint64_t stored = codec_number(codec, (uint64_t)value << 1 ^ -(value < 0), 2 * LARGEST);
    return (int64_t)(stored >> 1 ^ -(stored & 1));
}

/* Most are whole and small. Those are doubled, and a 1 announces the bits of any other. */
double codec_real(Codec *codec, double value) {
    bool is_whole = fabs(value) < 0x1p52 && value == trunc(value);
    int64_t stored = codec_signed(codec, is_whole ? 2 * (int64_t)value : 1);
    if (stored != 1) return (double)stored / 2;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    CODE(codec, bits);
    memcpy(&value, &bits, sizeof bits);
    codec_expect(codec, fabs(value) < 0x1p120);
    return codec->in.overran ? 0 : value;
}

const char *codec_text(Codec *codec, const char *text) {
    uint64_t size = codec_number(codec, text ? strlen(text) + 1 : 0, UINT64_MAX);
    if (!size) return NULL;
    if (codec_reads(codec)) return cursor_text(cursor_take(&codec->in, size - 1));
    g_string_append(codec->out, text);
    return text;
}

/* Each element takes at least a byte, so a short input cannot ask for much memory. */
void codec_length(Codec *codec, GArray *array) {
    uint64_t most = codec_reads(codec) ? MIN(codec->in.end - codec->in.at, G_MAXINT) : G_MAXINT;
    guint length = codec_number(codec, array->len, most + 1);
    if (!codec_reads(codec)) return;
    g_array_set_size(array, length);
    if (length) memset(array->data, 0, (size_t)length * g_array_get_element_size(array));
}
