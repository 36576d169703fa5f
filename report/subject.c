#include "report/subject.h"

#include "report/aggregate/noise.h"
#include "report/model/merge.h"

struct view *subject_view(const struct subject *subject, struct view_shape shape)
{
    struct view *view = view_new(shape);
    view_add(view, 0, subject->now.source->profile, subject->now.type, subject->now.scale);
    if (subject->base.source)
        view_add(view, 0, subject->base.source->profile, subject->base.type, -1);
    return view;
}

int64_t subject_whole(const struct report *report, const struct subject *subject,
                      const struct view *view)
{
    const struct options *options = report->options;
    if (options->diff_base.count)
        return options->relative_percentages ? subject->base.total.value : subject->base.whole;
    if (subject->base.source || options->relative_percentages)
        return view_magnitude(view, 0);
    return subject->now.whole;
}

double change_variance(const struct measure *before, double before_variance,
                       const struct measure *after, double after_variance)
{
    struct noise_comparison comparison =
        noise_compare((struct noise_side){before->source->profile, before->type, before->scale},
                      (struct noise_side){after->source->profile, after->type, after->scale});
    return noise_change_variance(comparison, before_variance, after_variance);
}

struct short_text subject_text(const struct report *report, const struct subject *subject,
                               int64_t value)
{
    return quantity_text(value, subject->unit, report->options->unit);
}

struct short_text subject_change_text(const struct report *report, const struct subject *subject,
                                      int64_t change)
{
    return change_text(change, subject->unit, report->options->unit);
}

struct profile *subject_net_profile(const struct subject *subject)
{
    struct profile *net = profile_new();
    profile_merge(net, subject->now.source->profile, subject->now.scale);
    if (subject->base.source) {
        /* A merge would add up the facts of both, which is wrong for a difference. */
        struct profile without_facts = *subject->base.source->profile;
        without_facts.comments.count = 0;
        profile_merge(net, &without_facts, -1);
    }
    net->default_type = profile_intern(net, subject->type_name);
    return net;
}
