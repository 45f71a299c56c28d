#include "query/verdict.h"

#include <math.h>

enum {
    /* Fewer could never be significant, so such rows do not widen the others' intervals. */
    FEWEST_SAMPLES = 10,
    /* How many degrees of freedom the noise of all rows counts for, beside a row's own. */
    PRIOR_FREEDOM = 6,
    /* A row whose variance is more than this many times the usual stands on its own. */
    OUTLYING_VARIANCE = 4,
    MOST_FREEDOM = 100,
    SAMPLING_ONLY = 0, /* In place of degrees of freedom. */
    BISECTIONS = 40,
};

/* Of the promised 5%, a fifth is kept back for the approximations. */
#define FALSE_ALARM_RATE 0.04

typedef struct {
    const Trial *trials;
    double tail;          /* The chance that one row's interval may miss. */
    double shared_spread; /* The usual variance beyond sampling, over the squared mean. */
    double quantiles[MOST_FREEDOM + 1]; /* By degrees of freedom; 0 until needed. */
} Judge;

/* The variance of one run on each side, and how well it is known. */
typedef struct {
    double variances[SIDE_COUNT];
    uint32_t freedom;
} Noise;

typedef struct {
    double low;
    double mean;
    double high;
} Estimate;

void weighing_add(Weighing *sum, Weighing part)
{
    sum->samples += part.samples;
    sum->weight += part.weight;
    sum->squares += part.squares;
}

void series_add_run(Series *series, Weighing run)
{
    weighing_add(&series->sum, run);
    series->run_squares += run.weight * run.weight;
}

static double square(double value)
{
    return value * value;
}

/* The chance that Student's t lies beyond `t` on either side: Abramowitz and Stegun, 26.7.3-4. */
static double tail_beyond(double t, uint32_t freedom)
{
    if (freedom == SAMPLING_ONLY)
        return erfc(t / M_SQRT2);
    double angle = atan(t / sqrt(freedom));
    double cosine = cos(angle);
    double term = freedom % 2 ? cosine : 1;
    double sum = 0;
    for (uint32_t power = freedom % 2; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= square(cosine) * (power + 1) / (power + 2);
    }
    return 1 - (freedom % 2 ? M_2_PI * (angle + sin(angle) * sum) : sin(angle) * sum);
}

static double quantile(Judge *judge, uint32_t freedom)
{
    double *known = &judge->quantiles[freedom];
    if (*known > 0)
        return *known;
    double low = 1;
    double high = 1 / judge->tail;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = sqrt(low * high);
        *(tail_beyond(middle, freedom) > judge->tail ? &low : &high) = middle;
    }
    return *known = high;
}

static double sampling_variance(const Contrast *contrast, const Trial *trials, Side side)
{
    return contrast->series[side].sum.squares / trials[side].runs;
}

/* A side with one run is taken to be as unsteady as the other. */
static double observed_variance(const Contrast *contrast, const Trial *trials, Side side)
{
    const double *means = contrast->means;
    double runs = trials[side].runs;
    if (runs > 1)
        return fmax(0, contrast->series[side].run_squares - runs * square(means[side])) /
               (runs - 1);
    double excess =
        observed_variance(contrast, trials, !side) - sampling_variance(contrast, trials, !side);
    double scale = means[!side] > 0 ? fmax(1, square(means[side] / means[!side])) : 0;
    return sampling_variance(contrast, trials, side) + fmax(0, excess) * scale;
}

static bool has_enough_samples(const Contrast *contrast)
{
    return contrast->series[SIDE_OLD].sum.samples + contrast->series[SIDE_NEW].sum.samples >=
           FEWEST_SAMPLES;
}

/* Dear rows count for most: in the others, sampling hides the spread. */
static double find_shared_spread(Contrast *const *contrasts, uint32_t count, const Trial *trials)
{
    double excess = 0;
    double squares = 0;
    for (uint32_t i = 0; i < count; i++) {
        for (Side side = 0; side < SIDE_COUNT; side++) {
            double freedom = trials[side].runs - 1;
            excess += freedom * (observed_variance(contrasts[i], trials, side) -
                                 sampling_variance(contrasts[i], trials, side));
            squares += freedom * square(contrasts[i]->means[side]);
        }
    }
    return excess > 0 ? excess / squares : 0;
}

/* Welch and Satterthwaite's, for these variances of one run. */
static double welch_freedom(const double *variances, const Trial *trials)
{
    double sum = 0;
    double spread = 0;
    for (Side side = 0; side < SIDE_COUNT; side++) {
        if (trials[side].runs == 1)
            return trials[!side].runs - 1;
        sum += variances[side] / trials[side].runs;
        spread += square(variances[side] / trials[side].runs) / (trials[side].runs - 1);
    }
    return spread > 0 ? square(sum) / spread : 1;
}

/* A few runs say little of a row's variance, so it is drawn towards what is usual among the rows,
 * as in Smyth's moderated t. A row that is plainly less steady gets Welch's test alone. */
static Noise find_noise(const Judge *judge, const Contrast *contrast)
{
    const Trial *trials = judge->trials;
    Noise noise = {.freedom = SAMPLING_ONLY};
    for (Side side = 0; side < SIDE_COUNT; side++)
        noise.variances[side] = sampling_variance(contrast, trials, side);
    if (!trials_have_repeats(trials))
        return noise;

    double observed[SIDE_COUNT];
    double usual[SIDE_COUNT];
    double observed_sum = 0;
    double usual_sum = 0;
    for (Side side = 0; side < SIDE_COUNT; side++) {
        observed[side] = observed_variance(contrast, trials, side);
        usual[side] = noise.variances[side] + judge->shared_spread * square(contrast->means[side]);
        observed_sum += observed[side] / trials[side].runs;
        usual_sum += usual[side] / trials[side].runs;
    }
    /* A short side that happens to look steady must not lend the long side's certainty. */
    double own = fmin(welch_freedom(observed, trials), welch_freedom((double[]){1, 1}, trials));
    double prior = PRIOR_FREEDOM;
    if (observed_sum > OUTLYING_VARIANCE * usual_sum)
        prior *= square(OUTLYING_VARIANCE * usual_sum / observed_sum);
    for (Side side = 0; side < SIDE_COUNT; side++)
        noise.variances[side] = fmax(noise.variances[side],
                                     (own * observed[side] + prior * usual[side]) / (own + prior));
    noise.freedom = (uint32_t)fmax(1, fmin(own + prior, MOST_FREEDOM));
    return noise;
}

/* The point `deviations` out in a gamma distribution, by Wilson and Hilferty's cube. */
static double gamma_point(double mean, double variance, double deviations)
{
    if (mean <= 0)
        return 0;
    double spread = variance / (9 * square(mean));
    double root = fmax(0, 1 - spread + deviations * sqrt(spread));
    return mean * root * square(root);
}

/* What one more sample in this row could have weighed. */
static double next_weight(const Contrast *contrast, const Trial *trials, Side side)
{
    double grains = 1;
    for (Side each = 0; each < SIDE_COUNT; each++) {
        Weighing sum = contrast->series[each].sum;
        if (sum.weight > 0)
            grains = fmax(grains, sum.squares / sum.weight / trials[each].grain);
    }
    return grains * trials[side].grain;
}

/* Fay and Feuer's interval for a weighted count. Its upper end allows for one more sample, so a
 * row without any is not taken to cost nothing. */
static Estimate estimate(Judge *judge, const Contrast *contrast, const Noise *noise, Side side)
{
    double runs = judge->trials[side].runs;
    double mean = contrast->means[side];
    double variance = noise->variances[side] / runs;
    double next = next_weight(contrast, judge->trials, side) / runs;
    double deviations = quantile(judge, noise->freedom);
    return (Estimate){gamma_point(mean, variance, -deviations), mean,
                      gamma_point(mean + next, variance + square(next), deviations)};
}

/* The lower end for a ratio, from the intervals of its two parts: Donner and Zou's method. */
static double least_ratio(Estimate above, Estimate below)
{
    double product = above.mean * below.mean;
    double top = above.low * (2 * above.mean - above.low);
    double bottom = below.high * (2 * below.mean - below.high);
    return top > 0 ? top / (product + sqrt(fmax(0, square(product) - top * bottom))) : 0;
}

static void judge_contrast(Judge *judge, Contrast *contrast)
{
    Noise noise = find_noise(judge, contrast);
    Estimate old = estimate(judge, contrast, &noise, SIDE_OLD);
    Estimate new = estimate(judge, contrast, &noise, SIDE_NEW);
    double inverse = least_ratio(old, new);
    contrast->low = least_ratio(new, old);
    contrast->high = inverse > 0 ? 1 / inverse : INFINITY;
    if (!has_enough_samples(contrast)) {
        contrast->low = fmin(contrast->low, 1);
        contrast->high = fmax(contrast->high, 1);
    }
    contrast->verdict = VERDICT_CANNOT_TELL;
    if (contrast->low > 1)
        contrast->verdict = VERDICT_SLOWER;
    else if (contrast->high < 1)
        contrast->verdict = VERDICT_FASTER;
}

uint32_t contrasts_judge(Contrast *const *contrasts, uint32_t count, const Trial trials[SIDE_COUNT],
                         uint32_t tables)
{
    uint32_t tested = 0;
    for (uint32_t i = 0; i < count; i++) {
        for (Side side = 0; side < SIDE_COUNT; side++)
            contrasts[i]->means[side] = contrasts[i]->series[side].sum.weight / trials[side].runs;
        tested += has_enough_samples(contrasts[i]);
    }
    /* Bonferroni's correction holds however the rows overlap, as totals do. */
    Judge judge = {trials, FALSE_ALARM_RATE / tables / fmax(tested, 1)};
    if (trials_have_repeats(trials))
        judge.shared_spread = find_shared_spread(contrasts, count, trials);
    for (uint32_t i = 0; i < count; i++)
        judge_contrast(&judge, contrasts[i]);
    return tested;
}

const char *verdict_name(Verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_CANNOT_TELL] = "cannot tell",
        [VERDICT_SLOWER] = "slower",
        [VERDICT_FASTER] = "faster",
    };
    return names[verdict];
}
