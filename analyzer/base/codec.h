/* Writes values as bytes, or reads them back. One function describes a format for both directions,
 * so the two cannot drift apart: each call takes the value to write, and returns the value that the
 * field has afterwards. What is read is untrusted. */
#pragma once

#include "base/cursor.h"

typedef struct {
    GString *out; /* NULL when reading */
    Cursor in;
} Codec;

static inline bool codec_reads(const Codec *codec) { return !codec->out; }
/* Unless `holds`, the input is malformed; or what is being written could not be read back. */
static inline void codec_expect(Codec *codec, bool holds) { codec->in.overran |= !holds; }

static inline bool codec_has_failed(const Codec *codec) { return codec->in.overran; }

/* Once the input has proved malformed, these give the least value that is allowed. */
uint64_t codec_number(Codec *codec, uint64_t value, uint64_t limit);
/* At least `last`, and under `limit`. */
uint64_t codec_rising(Codec *codec, uint64_t value, uint64_t last, uint64_t limit);
int64_t codec_signed(Codec *codec, int64_t value);
double codec_real(Codec *codec, double value);
/* Interned; it may be NULL. */
const char *codec_text(Codec *codec, const char *text);
/* The array's length. When reading, it is filled with zeros. */
void codec_length(Codec *codec, GArray *array);

#define CODE(codec, field) ((field) = codec_number(codec, field, UINT64_MAX))
#define CODE_BELOW(codec, field, limit) ((field) = codec_number(codec, field, limit))
#define CODE_SIGNED(codec, field) ((field) = codec_signed(codec, field))
#define CODE_REAL(codec, field) ((field) = codec_real(codec, field))
#define CODE_TEXT(codec, field) ((field) = codec_text(codec, field))
/* Codes the length of a GArray, and loops over its elements. */
#define CODE_EACH(codec, type, name, array) \
    codec_length(codec, array);             \
    FOR_EACH_VALUE (type, name, array)
