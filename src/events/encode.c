#include "events/encode.h"

#include "base/error.h"
#include "base/nearest.h"
#include "events/generic.h"
#include "events/modifiers.h"
#include "events/pmu.h"

enum {
    /* No PMU has this number, so the kernel answers that it cannot count the event. */
    TYPE_OF_ABSENT_PMU = INT32_MAX,
};

void encoder_clear(Encoder *encoder)
{
    g_clear_pointer(&encoder->pmus, g_ptr_array_unref);
    g_clear_pointer(&encoder->model, cpu_model_free);
}

static const GPtrArray *all_pmus(Encoder *encoder)
{
    if (!encoder->pmus)
        encoder->pmus = pmus_read();
    return encoder->pmus;
}

/* NULL without libpfm4. */
static const CpuModel *model(Encoder *encoder)
{
    if (!encoder->model)
        encoder->model = cpu_model_new(NULL);
    return encoder->model;
}

static guint term_count(const Encoder *encoder)
{
    return encoder->terms ? encoder->terms->len : 0;
}

static const Term *term_at(const Encoder *encoder, guint index)
{
    return &g_array_index(encoder->terms, Term, index);
}

/* `pmu` may be NULL. */
static void add_encoding(Encoder *encoder, const Pmu *pmu, EventEncoding encoding)
{
    encoding.cpus = pmu && pmu->cpus ? g_array_ref(pmu->cpus) : NULL;
    encoder->spec->per_cpu_only |= pmu && pmu->is_uncore;
    g_array_append_val(encoder->spec->encodings, encoding);
}

/* On a hybrid CPU, a generic event names its core type in the top half of its config. */
static void add_generic(Encoder *encoder, const Pmu *pmu, EventEncoding encoding)
{
    if (encoding.type == PERF_TYPE_RAW)
        encoding.type = pmu->type;
    else if (pmu->cpus)
        encoding.config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
    add_encoding(encoder, pmu, encoding);
}

static bool find_generic(const char *name, EventEncoding *encoding)
{
    *encoding = (EventEncoding){.type = PERF_TYPE_RAW};
    return grammar_raw(name, &encoding->config) ||
           generic_find(name, &encoding->type, &encoding->config);
}

bool encode_generic(Encoder *encoder, const char *name, GError **error)
{
    EventEncoding encoding;
    if (!find_generic(name, &encoding))
        return true;
    if (encoding.type == GENERIC_TYPE_TIME)
        encoder->spec->unit = g_strdup("ns");
    if (generic_is_hardware(encoding.type) && pmus_may_be_hybrid()) {
        g_autoptr(GPtrArray) cores = pmus_select(all_pmus(encoder), "cpu");
        for (guint i = 0; i < cores->len; i++) {
            const Pmu *pmu = g_ptr_array_index(cores, i);
            if (pmu->cpus)
                add_generic(encoder, pmu, encoding);
        }
    }
    if (!encoder->spec->encodings->len)
        add_encoding(encoder, NULL, encoding);
    return true;
}

static bool user_gave(const Encoder *encoder, const char *name)
{
    for (guint i = 0; i < term_count(encoder); i++) {
        if (g_str_equal(term_at(encoder, i)->name, name))
            return true;
    }
    return false;
}

static bool add_alias(Encoder *encoder, const Pmu *pmu, const char *name, GError **error)
{
    g_auto(PmuAlias) alias = {0};
    if (!pmu_read_alias(pmu, name, &alias))
        return true;
    g_autoptr(GArray) terms = grammar_parse_terms(alias.terms, error);
    if (!terms)
        return false;
    EventEncoding encoding = {.type = pmu->type};
    for (guint i = 0; i < terms->len; i++) {
        const Term *term = &g_array_index(terms, Term, i);
        bool is_open = g_strcmp0(term->value, "?") == 0;
        if (is_open && !user_gave(encoder, term->name))
            return error_set(error, "it needs a value for %s, as in %s/%s,%s=1/", term->name,
                             pmu->name, name, term->name);
        if (!is_open && !pmu_encode(pmu, term->name, term->value, &encoding, error))
            return false;
    }
    add_encoding(encoder, pmu, encoding);
    encoder->spec->scale = alias.scale;
    g_free(encoder->spec->unit);
    encoder->spec->unit = g_steal_pointer(&alias.unit);
    return true;
}

/* Where a core has the name, its namesakes on other PMUs are different events. */
bool encode_alias(Encoder *encoder, const char *name, GError **error)
{
    const GPtrArray *pmus = all_pmus(encoder);
    for (int of_cores = 1; of_cores >= 0 && !encoder->spec->encodings->len; of_cores--) {
        for (guint i = 0; i < pmus->len; i++) {
            const Pmu *pmu = g_ptr_array_index(pmus, i);
            if (pmu->is_core == of_cores && !add_alias(encoder, pmu, name, error))
                return false;
        }
    }
    return true;
}

/* Several of libpfm4's tables may describe one PMU, which must count the event only once. */
static void add_once(Encoder *encoder, const Pmu *pmu, const ModelEncoding *found)
{
    EventEncoding encoding = {pmu ? pmu->type : found->type, found->config, found->config1,
                              found->config2};
    for (guint i = 0; i < encoder->spec->encodings->len; i++) {
        if (event_spec_encoding(encoder->spec, i)->type == encoding.type)
            return;
    }
    add_encoding(encoder, pmu, encoding);
    if (found->exclude_user != found->exclude_kernel)
        modifiers_apply(encoder->spec, found->exclude_user ? "k" : "u", NULL);
}

/* `only` is the PMU that the user named, or NULL. */
static bool add_from_model(Encoder *encoder, const Pmu *only, const char *name, GError **error)
{
    if (!model(encoder))
        return true;
    g_autoptr(GArray) encodings = cpu_model_encode(model(encoder), name, error);
    const GPtrArray *pmus = all_pmus(encoder);
    for (guint i = 0; encodings && i < encodings->len; i++) {
        const ModelEncoding *found = &g_array_index(encodings, ModelEncoding, i);
        const Pmu *own = pmus_find_type(pmus, found->type);
        if (!own && !only)
            add_once(encoder, NULL, found);
        for (guint j = 0; j < pmus->len; j++) {
            const Pmu *pmu = g_ptr_array_index(pmus, j);
            bool has_it = pmu == own || (found->is_architectural && pmu->is_core);
            if (has_it && (!only || pmu == only))
                add_once(encoder, pmu, found);
        }
    }
    return encodings != NULL;
}

bool encode_for_model(Encoder *encoder, const char *name, GError **error)
{
    if (!model(encoder))
        return true;
    const char *after_pmu = strstr(name, "::") ? strstr(name, "::") + 2 : name;
    const char *rest = strchrnul(after_pmu, ':');
    g_autofree char *event = g_strndup(name, (size_t)(rest - name));
    g_autoptr(GString) own = g_string_new(event);
    g_autoptr(GString) modifiers = g_string_new(NULL);
    g_auto(GStrv) parts = g_strsplit(rest + (*rest == ':'), ":", 0);
    for (char **part = parts; *part; part++) {
        if (modifiers_are_valid(*part) && !cpu_model_has_mask(model(encoder), event, *part))
            g_string_append(modifiers, *part);
        else
            g_string_append_printf(own, ":%s", *part);
    }
    return add_from_model(encoder, NULL, own->str, error) &&
           (!encoder->spec->encodings->len ||
            modifiers_apply(encoder->spec, modifiers->str, error));
}

static bool user_gave_formats(const Encoder *encoder, const Pmu *pmu)
{
    for (guint i = 0; i < term_count(encoder); i++) {
        if (pmu_has_format(pmu, term_at(encoder, i)->name))
            return true;
    }
    return false;
}

/* A generic event has no fields to set, so with such terms a name means the PMU's own event. */
static bool add_named(Encoder *encoder, const Pmu *pmu, const char *name, GError **error)
{
    guint before = encoder->spec->encodings->len;
    EventEncoding generic;
    bool is_generic = find_generic(name, &generic);
    if (is_generic && pmu->is_core && generic_is_hardware(generic.type) &&
        !user_gave_formats(encoder, pmu))
        add_generic(encoder, pmu, generic);
    else if (!add_alias(encoder, pmu, name, error))
        return false;
    if (encoder->spec->encodings->len > before)
        return true;
    bool is_own = generic.type == PERF_TYPE_RAW || generic.type == pmu->type;
    if (!is_generic || !is_own)
        return add_from_model(encoder, pmu, name, error);
    add_encoding(encoder, pmu, (EventEncoding){pmu->type, generic.config});
    return true;
}

static bool refuse_term(const Pmu *pmu, const Term *term, GError **error)
{
    g_auto(Nearest) nearest = {.wanted = term->name};
    g_auto(GStrv) formats = pmu_format_names(pmu);
    for (char **name = formats; *name; name++)
        nearest_offer(&nearest, *name, *name);
    g_auto(GStrv) aliases = pmu_alias_names(pmu);
    for (char **name = aliases; *name && !term->value; name++)
        nearest_offer(&nearest, *name, *name);
    terms_offer_names(&nearest);
    return error_set(error, "%s has no %s '%s'; the nearest is '%s'", pmu->name,
                     term->value ? "term" : "event or term", term->name, nearest.best);
}

/* The first term that sets nothing. */
static const Term *find_naming_term(const Encoder *encoder, const Pmu *pmu)
{
    for (guint i = 0; i < term_count(encoder); i++) {
        const Term *term = term_at(encoder, i);
        if (!term->value && !terms_is_common(term->name) && !pmu_has_format(pmu, term->name))
            return term;
    }
    return NULL;
}

bool encode_on_pmu(Encoder *encoder, const char *name, GError **error)
{
    g_autoptr(GPtrArray) pmus = pmus_select(all_pmus(encoder), name);
    if (!pmus->len) {
        /* As with `cycles`, a machine without counters takes the event and cannot count it. */
        if (g_str_equal(name, "cpu"))
            add_encoding(encoder, NULL, (EventEncoding){.type = TYPE_OF_ABSENT_PMU});
        return true;
    }
    const Pmu *first = g_ptr_array_index(pmus, 0);
    encoder->spent = find_naming_term(encoder, first);
    for (guint i = 0; i < pmus->len; i++) {
        const Pmu *pmu = g_ptr_array_index(pmus, i);
        if (!encoder->spent)
            add_encoding(encoder, pmu, (EventEncoding){.type = pmu->type});
        else if (!add_named(encoder, pmu, encoder->spent->name, error))
            return false;
    }
    return encoder->spec->encodings->len > 0 || refuse_term(first, encoder->spent, error);
}

static bool apply_format(Encoder *encoder, const Term *term, EventEncoding *encoding,
                         GError **error)
{
    if (encoding->type == TYPE_OF_ABSENT_PMU)
        return true;
    const Pmu *pmu = pmus_find_type(all_pmus(encoder), encoding->type);
    if (!pmu)
        return terms_apply(encoder->spec, term, error);
    return pmu_has_format(pmu, term->name)
               ? pmu_encode(pmu, term->name, term->value, encoding, error)
               : refuse_term(pmu, term, error);
}

bool encode_terms(Encoder *encoder, GError **error)
{
    GArray *encodings = encoder->spec->encodings;
    for (guint i = 0; i < term_count(encoder); i++) {
        const Term *term = term_at(encoder, i);
        bool is_common = terms_is_common(term->name);
        if (is_common && !terms_apply(encoder->spec, term, error))
            return false;
        for (guint j = 0; j < encodings->len && !is_common && term != encoder->spent; j++) {
            if (!apply_format(encoder, term, &g_array_index(encodings, EventEncoding, j), error))
                return false;
        }
    }
    return true;
}
