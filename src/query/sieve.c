#include "query/sieve.h"

#include "query/fields.h"

typedef enum {
    ANSWER_UNKNOWN,
    ANSWER_NO,
    ANSWER_YES,
} Answer;

typedef struct Node {
    const Expression *expression;
    struct Node *operands;
    GArray *answers;  /* Of a byte for each task, event, CPU or stack, as the test needs. */
    GArray *by_frame; /* The same for each frame. */
} Node;

struct Sieve {
    const Profile *profile;
    Expression *expression;
    Node root;
    GString *scratch;
};

static void node_init(Node *node, const Expression *expression)
{
    *node = (Node){expression, g_new(Node, expression->operands->len), g_array_new(FALSE, TRUE, 1),
                   g_array_new(FALSE, TRUE, 1)};
    for (guint i = 0; i < expression->operands->len; i++)
        node_init(&node->operands[i], g_ptr_array_index(expression->operands, i));
}

static void node_clear(Node *node)
{
    for (guint i = 0; i < node->expression->operands->len; i++)
        node_clear(&node->operands[i]);
    g_free(node->operands);
    g_array_unref(node->answers);
    g_array_unref(node->by_frame);
}

Sieve *sieve_new(const Profile *profile, const char *text)
{
    if (!text)
        return NULL;
    Sieve *sieve = g_new(Sieve, 1);
    *sieve = (Sieve){profile, expression_of(text), .scratch = g_string_new(NULL)};
    node_init(&sieve->root, sieve->expression);
    return sieve;
}

void sieve_free(Sieve *sieve)
{
    node_clear(&sieve->root);
    expression_free(sieve->expression);
    g_string_free(sieve->scratch, TRUE);
    g_free(sieve);
}

static int64_t bound_value(const Profile *profile, Bound bound, DimensionId dimension)
{
    if (!bound.is_share)
        return bound.number + bound.nudge;
    double share = MIN((double)bound.number / WHOLE_SHARE, 2);
    double ns = share * (double)(profile->last_time - profile->first_time);
    uint64_t origin = dimension == DIMENSION_TIMESTAMP ? profile->first_time : 0;
    return (int64_t)MIN(origin + (uint64_t)MIN(ns, 0x1p62), INT64_MAX - 1) + bound.nudge;
}

static bool has_number(const Sieve *sieve, const Expression *match, int64_t number)
{
    for (guint i = 0; i < match->choices->len; i++) {
        const Choice *choice = &g_array_index(match->choices, Choice, i);
        if (!choice->pattern &&
            number >= bound_value(sieve->profile, choice->low, match->dimension) &&
            number <= bound_value(sieve->profile, choice->high, match->dimension))
            return true;
    }
    return false;
}

static bool matches(const Sieve *sieve, const Expression *match, const Subject *subject)
{
    const Dimension *dimension = dimension_of(match->dimension);
    if (dimension->numbers != NUMBERS_NONE &&
        has_number(sieve, match, dimension->describe(subject, sieve->scratch).number))
        return true;
    const char *names[DIMENSION_NAMES_LIMIT + 1];
    dimension_call(match->dimension, subject, sieve->scratch, names);
    for (guint i = 0; i < match->choices->len; i++) {
        const char *pattern = g_array_index(match->choices, Choice, i).pattern;
        for (const char **name = names; pattern && *name; name++) {
            if (glob_matches(pattern, *name))
                return true;
        }
    }
    return false;
}

static bool holds_at(const Sieve *sieve, const Expression *test, const Place *place)
{
    if (test->kind == EXPRESSION_MATCH)
        return matches(sieve, test, &(Subject){sieve->profile, .place = place});
    bool decisive = test->kind != EXPRESSION_ALL;
    for (guint i = 0; i < test->operands->len; i++) {
        if (holds_at(sieve, g_ptr_array_index(test->operands, i), place) == decisive)
            return test->kind == EXPRESSION_ANY;
    }
    return test->kind != EXPRESSION_ANY;
}

bool sieve_passes_place(Sieve *sieve, const Place *place)
{
    return holds_at(sieve, sieve->expression, place);
}

static uint8_t *answers_for(GArray *answers, uint32_t count)
{
    if (answers->len < count)
        g_array_set_size(answers, count);
    return (uint8_t *)answers->data;
}

static Answer answer_of(bool yes)
{
    return yes ? ANSWER_YES : ANSWER_NO;
}

static Answer ask_frame(const Sieve *sieve, const Expression *test, FrameId frame)
{
    FrameTable *frames = sieve->profile->frames;
    if (test->kind != EXPRESSION_STACK) {
        Place place = place_of_sample(frames, frame);
        return answer_of(holds_at(sieve, test, &place));
    }
    for (uint32_t level = 0; level < frame_table_sites(frames, frame).count; level++) {
        Place place = place_at_level(frames, frame, level);
        if (holds_at(sieve, g_ptr_array_index(test->operands, 0), &place))
            return ANSWER_YES;
    }
    return ANSWER_NO;
}

/* A test of places that is not within `stack has` is about the place that was sampled. */
static void sift_stacks(const Sieve *sieve, Node *node, const SampleChunk *chunk, bool *kept)
{
    const Profile *profile = sieve->profile;
    uint8_t *by_stack = answers_for(node->answers, profile->stacks->len);
    uint8_t *by_frame = answers_for(node->by_frame, frame_table_count(profile->frames));
    for (uint32_t row = 0; row < chunk->count; row++) {
        uint8_t *answer = &by_stack[chunk->stack[row]];
        if (kept[row] && *answer == ANSWER_UNKNOWN) {
            ProfileStack stack = profile_stack(profile, chunk->stack[row]);
            uint32_t depth = node->expression->kind == EXPRESSION_STACK ? stack.depth : 1;
            for (uint32_t i = 0; i < depth && *answer != ANSWER_YES; i++) {
                FrameId frame = stack.frames[i];
                if (by_frame[frame] == ANSWER_UNKNOWN)
                    by_frame[frame] = ask_frame(sieve, node->expression, frame);
                *answer = by_frame[frame];
            }
        }
        kept[row] &= *answer == ANSWER_YES;
    }
}

/* The id that a dimension's value goes by, and how many such ids there are. */
static uint32_t context_id(const Profile *profile, DimensionId dimension, const Context *context,
                           uint32_t *count)
{
    Reads reads = dimension_of(dimension)->reads;
    if (reads & READS_BRANCH) {
        bool is_source =
            dimension == DIMENSION_SOURCE_FUNCTION || dimension == DIMENSION_SOURCE_OBJECT;
        *count = frame_table_count(profile->frames) + 1;
        return (is_source ? context->source : context->target) + 1; /* NO_FRAME becomes 0. */
    }
    if (reads & READS_DETAILS) {
        *count = profile->details->len;
        return context->details;
    }
    *count = reads & READS_EVENT ? profile->events->len : profile->tasks->len;
    return reads & READS_EVENT ? context->event : context->task;
}

static bool passes_context(const Sieve *sieve, Node *node, const Context *context)
{
    const Expression *match = node->expression;
    if (match->field)
        return field_matches(match, &(Subject){sieve->profile, *context}, sieve->scratch);
    if (match->dimension == DIMENSION_PROBE)
        return matches(sieve, match, &(Subject){sieve->profile, *context});
    if (match->dimension == DIMENSION_DURATION)
        return profile_event(sieve->profile, context->event)->is_latency &&
               has_number(sieve, match, (int64_t)MIN(context->period, INT64_MAX));
    if (match->dimension == DIMENSION_CPU)
        return has_number(sieve, match, context->cpu);
    if (dimension_of(match->dimension)->reads & READS_TIME) {
        uint64_t origin = match->dimension == DIMENSION_TIMESTAMP ? sieve->profile->first_time : 0;
        return has_number(sieve, match, (int64_t)(origin + context->time));
    }
    uint32_t count;
    uint32_t id = context_id(sieve->profile, match->dimension, context, &count);
    uint8_t *answer = &answers_for(node->answers, count)[id];
    if (*answer == ANSWER_UNKNOWN)
        *answer = answer_of(matches(sieve, match, &(Subject){sieve->profile, *context}));
    return *answer == ANSWER_YES;
}

static void sift_contexts(const Sieve *sieve, Node *node, const SampleChunk *chunk, bool *kept)
{
    for (uint32_t row = 0; row < chunk->count; row++) {
        Context context = context_of_sample(sieve->profile, chunk, row);
        kept[row] = kept[row] && passes_context(sieve, node, &context);
    }
}

static void sift(const Sieve *sieve, Node *node, const SampleChunk *chunk, bool *kept);

/* Keeps the samples that pass none of the operands. */
static void sift_out(const Sieve *sieve, Node *node, const SampleChunk *chunk, bool *kept)
{
    bool passed[SAMPLE_CHUNK_SIZE];
    for (guint i = 0; i < node->expression->operands->len; i++) {
        memcpy(passed, kept, chunk->count);
        sift(sieve, &node->operands[i], chunk, passed);
        for (uint32_t row = 0; row < chunk->count; row++)
            kept[row] &= !passed[row];
    }
}

static void sift(const Sieve *sieve, Node *node, const SampleChunk *chunk, bool *kept)
{
    const Expression *test = node->expression;
    if (test->kind == EXPRESSION_ALL) {
        for (guint i = 0; i < test->operands->len; i++)
            sift(sieve, &node->operands[i], chunk, kept);
    } else if (test->kind == EXPRESSION_NOT) {
        sift_out(sieve, node, chunk, kept);
    } else if (test->kind == EXPRESSION_ANY) {
        bool failed[SAMPLE_CHUNK_SIZE];
        memcpy(failed, kept, chunk->count);
        sift_out(sieve, node, chunk, failed);
        for (uint32_t row = 0; row < chunk->count; row++)
            kept[row] &= !failed[row];
    } else if (test->kind == EXPRESSION_STACK ||
               dimension_of(test->dimension)->scope == SCOPE_PLACE) {
        sift_stacks(sieve, node, chunk, kept);
    } else {
        sift_contexts(sieve, node, chunk, kept);
    }
}

void sieve_sift(Sieve *sieve, const SampleChunk *chunk, bool *kept)
{
    sift(sieve, &sieve->root, chunk, kept);
}
