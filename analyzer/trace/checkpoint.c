#include "trace/checkpoint.h"

#include "base/codec.h"
#include "trace/blocks.h"
#include "trace/notes.h"

#include <string.h>
#include <unistd.h>

/* So many are kept: of each stream's marks, evenly; and of the children, the first and the last. */
enum { MOST_MARKS = 8192, FIRST_CHILDREN = 1024, LAST_CHILDREN = 4096 };
enum { MOST_PAGE_SAMPLES = 512 };

static void code_stream(Codec *codec, Stream *stream) {
    CODE_BELOW(codec, stream->first_sequence, UINT32_MAX);
    CODE_BELOW(codec, stream->notes_compacted.sequence, UINT32_MAX);
    CODE_BELOW(codec, stream->notes_compacted.offset, TRACE_MAX_NOTES + 1);
    CODE_BELOW(codec, stream->thread_id, TRACE_MAX_IDS);
    CODE(codec, stream->thread_pointer);
    CODE_BELOW(codec, stream->mark_count, TRACE_MAX_SIZE);
    CODE_BELOW(codec, stream->last_mark, TRACE_MAX_TICKS);
    stream->mark_stride = codec_rising(codec, stream->mark_stride, 1, TRACE_MAX_SIZE);
    uint64_t last = 0;
    CODE_EACH (codec, uint64_t, mark, stream->marks)
        last = *mark = codec_rising(codec, *mark, last, TRACE_MAX_TICKS);
    for (int pass = 0; pass < NOTES_PASSES; pass++)
        stream->notes_read[pass] = stream->notes_compacted;
}

static void code_memory(Codec *codec, KernelMemory *memory) {
    uint64_t *figures[] = {&memory->total, &memory->files, &memory->shared, &memory->swapped,
                           &memory->peak};
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        CODE_BELOW(codec, *figures[i], TRACE_MAX_SIZE);
}

static void code_samples(Codec *codec, Image *image) {
    CODE_BELOW(codec, image->resident_compacted, TRACE_MAX_SIZE);
    CODE_BELOW(codec, image->samples_read, TRACE_MAX_SIZE);
    uint64_t last = 0;
    CODE_EACH (codec, ResidentSample, sample, image->resident) {
        last = sample->ticks = codec_rising(codec, sample->ticks, last, TRACE_MAX_TICKS);
        code_memory(codec, &sample->memory);
        CODE_BELOW(codec, sample->allocator, TRACE_MAX_SIZE + 1);
        CODE_BELOW(codec, sample->own, TRACE_MAX_SIZE);
    }
    CODE_EACH (codec, Observation, seen, image->observations) {
        CODE_REAL(codec, seen->age), CODE_REAL(codec, seen->cpu);
        code_memory(codec, &seen->memory);
    }
    CODE_EACH (codec, AreaSample, area, image->areas) {
        CODE_REAL(codec, area->age), CODE(codec, area->start), CODE(codec, area->end);
        CODE(codec, area->bytes);
        area->name = codec_text(codec, area->name) ?: "";
    }
}

static void code_sentences(Codec *codec, GPtrArray *sentences) {
    guint count = codec_number(codec, sentences->len, NOTES_MOST_WARNINGS + 1);
    g_ptr_array_set_size(sentences, (int)count);
    for (guint i = 0; i < count; i++)
        sentences->pdata[i] = (char *)(codec_text(codec, sentences->pdata[i]) ?: "");
}

static void code_timing(Codec *codec, Image *image) {
    CODE_TEXT(codec, image->damage);
    CODE_BELOW(codec, image->last_ticks, TRACE_MAX_TICKS);
    CODE_BELOW(codec, image->is_all_compacted, 2);
    uint64_t last = TRACE_HEADER_SIZE;
    CODE_EACH (codec, Extent, extent, image->dropped) {
        extent->start = codec_rising(codec, extent->start, last, INT64_MAX);
        last = extent->end = codec_rising(codec, extent->end, extent->start, INT64_MAX);
    }
    guint streams = codec_number(codec, image->streams->len, TRACE_MAX_STREAMS + 1);
    for (guint number = 0; number < streams && !codec_has_failed(codec); number++)
        code_stream(codec, image_stream(image, number));
    code_samples(codec, image);
    CODE_EACH (codec, Label, label, image->labels) {
        CODE_BELOW(codec, label->ticks, TRACE_MAX_TICKS);
        label->text = codec_text(codec, label->text) ?: "";
    }
    CODE_EACH (codec, Child, child, image->children) {
        CODE_BELOW(codec, child->reaped, 2), CODE_BELOW(codec, child->pid, INT32_MAX);
        CODE_BELOW(codec, child->outcome, UINT8_MAX);
        CODE_BELOW(codec, child->ticks, TRACE_MAX_TICKS);
    }
    last = 0;
    CODE_EACH (codec, double, birth, image->site_births) {
        last = codec_rising(codec, (uint64_t)*birth >> TRACE_BIRTH_SHIFT, last,
                            TRACE_MAX_TICKS >> TRACE_BIRTH_SHIFT);
        *birth = (double)(last << TRACE_BIRTH_SHIFT);
    }
    code_sentences(codec, image->warnings);
    code_sentences(codec, image->gaps);
}

/* From version 2. */
static void code_page_samples(Codec *codec, Image *image) {
    CODE_EACH (codec, PageSample, sample, image->page_samples) {
        CODE_REAL(codec, sample->age);
        uint64_t *figures[] = {&sample->proportional, &sample->lazy, &sample->inherited,
                               &sample->copied, &sample->doubts};
        for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
            CODE_BELOW(codec, *figures[i], TRACE_MAX_SIZE);
    }
}

/* ---- Reading ---- */

void checkpoint_load(Image *image) {
    int file = image_open_member(image, MEMBER_CHECKPOINT);
    if (file < 0) return;
    CheckpointHeader header;
    const char *fault = checkpoint_header_fault(file, image, &header);
    g_autoptr(GBytes) bytes = fault ? NULL : checkpoint_read_part(file, &header, PART_TIMING);
    close(file);
    if (!fault) image->compacted_ticks = header.ticks;
    Codec codec = {.in = cursor_over_bytes(bytes)};
    if (bytes) code_timing(&codec, image);
    if (bytes && header.version >= 2) code_page_samples(&codec, image);
    if (!bytes || codec_has_failed(&codec)) image_damaged(image, fault ?: CHECKPOINT_DAMAGED);
}

/* ---- Writing ---- */

/* Drops those that follow the one before within an even share of the whole time. */
static void thin_page_samples(GArray *samples) {
    PageSample *all = (PageSample *)samples->data;
    guint kept = 1;
    for (guint i = 1; i < samples->len; i++)
        if (i + 1 == samples->len ||
            all[i].age - all[kept - 1].age >= 2 * all[samples->len - 1].age / MOST_PAGE_SAMPLES)
            all[kept++] = all[i];
    g_array_set_size(samples, kept);
}

static void thin(Image *image) {
    if (image->page_samples->len > MOST_PAGE_SAMPLES) thin_page_samples(image->page_samples);
    FOR_EACH (Stream, stream, image->streams)
        while (stream && stream->marks->len > MOST_MARKS) notes_halve_marks(stream);
    if (image->children->len > FIRST_CHILDREN + LAST_CHILDREN)
        g_array_remove_range(image->children, FIRST_CHILDREN,
                             image->children->len - FIRST_CHILDREN - LAST_CHILDREN);
}

GString *checkpoint_bytes(Image *image, uint64_t ticks, const GString *replay_part) {
    g_autoptr(GString) definitions = notes_compact(image), timing = g_string_new(NULL);
    blocks_drop_compacted(image);
    thin(image);
    Codec codec = {timing};
    code_timing(&codec, image), code_page_samples(&codec, image);
    if (codec_has_failed(&codec)) return NULL;

    CheckpointHeader header = {.version = CHECKPOINT_VERSION,
                               .image_start_ns = image->header.start_realtime_ns,
                               .ticks = ticks};
    memcpy(header.magic, CHECKPOINT_MAGIC, sizeof header.magic);
    GString *out = g_string_new_len((char *)&header, sizeof header);
    const GString *parts[] = {timing, definitions, replay_part};
    for (int i = 0; i < CHECKPOINT_PARTS; i++)
        header.parts[i] = part_append(out, parts[i]->str, parts[i]->len);
    header.checksum = checkpoint_checksum(&header);
    memcpy(out->str, &header, sizeof header);
    return out;
}
