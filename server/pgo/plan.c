#include "server/pgo/plan.h"

#include <errno.h>

#include "server/pgo/derivation.h"
#include "server/profile/pieces.h"
#include "server/support/units.h"

int pgo_fail_damaged(bp_error *error, const pgo_method *method)
{
    return bp_fail(error, -EBADMSG, "%s is damaged, in the method %s; build or copy it again",
                   method->file->path, method->function->name);
}

static int compare_counts(const void *left_item, const void *right_item)
{
    const bp_pgo_count *left = left_item;
    const bp_pgo_count *right = right_item;
    if (left->is_edge != right->is_edge)
        return BP_COMPARE(left->is_edge, right->is_edge);
    if (left->offset != right->offset)
        return BP_COMPARE(left->offset, right->offset);
    return BP_COMPARE(left->target, right->target);
}

/* Sorts the counts and adds up repeats. The JIT reads one kind of record, so with both only the
 * blocks stay: they say more. */
static void normalize_counts(pgo_counts *counts)
{
    bp_array_sort(counts, compare_counts);
    size_t kept = 0;
    for (size_t i = 0; i < counts->count && counts->items[i].is_edge == counts->items[0].is_edge;
         i++) {
        if (kept > 0 && compare_counts(&counts->items[kept - 1], &counts->items[i]) == 0)
            counts->items[kept - 1].count =
                units_sum(counts->items[kept - 1].count, counts->items[i].count);
        else
            counts->items[kept++] = counts->items[i];
    }
    counts->count = kept;
}

static void add_counts(pgo_method *method, const profile_function *function)
{
    uint64_t executions = profile_function_executions(function);
    for (size_t i = 0; function->counts == PROFILE_COUNTS_BLOCKS && i < function->blocks.count;
         i++) {
        const profile_block *block = &function->blocks.items[i];
        *bp_array_push(&method->counts) = (bp_pgo_count){false, block->offset, 0, block->count};
    }
    for (size_t i = 0; i < function->edges.count; i++) {
        const profile_edge *edge = &function->edges.items[i];
        *bp_array_push(&method->counts) =
            (bp_pgo_count){true, edge->from_offset, edge->to_offset, edge->count};
        if (function->blocks.count == 0)
            executions = units_sum(executions, edge->count);
    }
    method->executions = units_sum(method->executions, executions);
}

/* One method can be several functions, as in a merge of a run on Mono with one on .NET. */
static void gather_methods(pgo_plan *plan, const profile *source)
{
    bp_intern seen = {0};
    for (size_t i = 0; i < source->functions.count; i++) {
        const profile_function *function = &source->functions.items[i];
        const pgo_file *file =
            pgo_function_ran(function) ? pgo_modules_exported_file(&plan->modules, function) : NULL;
        if (!file)
            continue;
        uint64_t key[] = {file->hash, function->token};
        bool added = false;
        uint32_t index = bp_intern_add(&seen, key, sizeof key, &added);
        if (added)
            *bp_array_push(&plan->methods) = (pgo_method){.function = function, .file = file};
        *bp_array_push(&plan->methods.items[index].versions) = function;
        plan->methods.items[index].has_recorded_instances |= function->instances.count > 0;
        add_counts(&plan->methods.items[index], function);
    }
    bp_intern_fini(&seen);
}

static bool matches_code(const pgo_method *method)
{
    if (!pgo_file_has_method(method->file, method->function))
        return false;
    for (size_t i = 0; i < method->counts.count; i++) {
        const bp_pgo_count *count = &method->counts.items[i];
        /* The JIT numbers the blocks that it adds itself, and its edges may touch those. */
        if (!count->is_edge && pgo_body_find_block(&method->body, count->offset) == PGO_NO_BLOCK)
            return false;
    }
    return true;
}

static int check_method(pgo_method *method, bp_error *error)
{
    normalize_counts(&method->counts);
    int result = pgo_body_read(&method->file->assembly, method->function->token, &method->body);
    if (result == -EBADMSG)
        return pgo_fail_damaged(error, method);
    if (result == 0 && matches_code(method))
        return 0;
    bp_error evidence;
    bp_fail(&evidence, 0, "%.400s has changed", method->function->name);
    return pgo_fail_differs(error, method->file, evidence.message);
}

static int compare_heat(const void *left_item, const void *right_item)
{
    const pgo_method *left = left_item;
    const pgo_method *right = right_item;
    if (left->executions != right->executions)
        return BP_COMPARE(right->executions, left->executions);
    int order = strcmp(left->file->assembly.name, right->file->assembly.name);
    return order != 0 ? order : BP_COMPARE(left->function->token, right->function->token);
}

static void method_fini(pgo_method *method)
{
    bp_array_fini(&method->versions);
    pgo_body_fini(&method->body);
    bp_array_fini(&method->counts);
    pgo_instances_fini(&method->instances);
}

static void keep_hottest(pgo_plan *plan, double percent)
{
    long double total = 0;
    for (size_t i = 0; i < plan->methods.count; i++)
        total += plan->methods.items[i].executions;
    size_t kept = 0;
    long double covered = 0;
    for (; kept < plan->methods.count && (kept == 0 || covered * 100 < total * percent); kept++)
        covered += plan->methods.items[kept].executions;
    if (kept < plan->methods.count) {
        plan->hottest_left_out = plan->methods.items[kept].function;
        plan->left_out_percent = (double)(100 - covered * 100 / total);
    }
    while (plan->methods.count > kept)
        method_fini(&plan->methods.items[--plan->methods.count]);
}

static void derive_edges(pgo_plan *plan, const pgo_options *options)
{
    size_t outcomes[PGO_EDGES_UNSURE + 1] = {0};
    size_t with_counts = 0;
    for (size_t i = 0; i < plan->methods.count; i++) {
        pgo_method *method = &plan->methods.items[i];
        with_counts += method->counts.count > 0;
        if (method->counts.count > 0 && !method->counts.items[0].is_edge)
            outcomes[pgo_edges_derive(&method->body, &method->counts)]++;
    }
    if (with_counts == 0)
        message_send(options->on_warning, "--edges has no effect, since only calls were counted");
    if (outcomes[PGO_EDGES_UNSURE] > 0)
        message_send(options->on_warning,
                     "%zu of %zu methods with branches keep block records, since their edges are "
                     "not certain",
                     outcomes[PGO_EDGES_UNSURE],
                     outcomes[PGO_EDGES_UNSURE] + outcomes[PGO_EDGES_DERIVED]);
}

static bool lacks_instances(const pgo_method *method)
{
    return !method->has_recorded_instances &&
           (method->instances.count == 0 || method->instances.items[0].types.count > 1);
}

static void warn_of_unnamed(const pgo_plan *plan, size_t unnamed, const char *example)
{
    for (size_t i = 0; i < plan->methods.count; i++) {
        const pgo_method *method = &plan->methods.items[i];
        if (!method->has_recorded_instances && method->instances.count == 0 && unnamed++ == 0)
            example = method->function->name;
    }
    const pgo_options *options = plan->modules.options;
    if (unnamed > 0)
        message_send(options->on_warning,
                     "left out %zu instantiation%s whose type arguments the trace does not name, "
                     "such as one of %s",
                     unnamed, unnamed == 1 ? "" : "s", example);
}

/* It comes before the choice of the hottest, since cold code instantiates hot code. */
static void find_instances(pgo_plan *plan, const pgo_options *options)
{
    size_t unnamed = 0;
    const char *example = NULL;
    bool must_derive = false;
    for (size_t i = 0; i < plan->methods.count; i++) {
        pgo_method *method = &plan->methods.items[i];
        size_t missed = pgo_instances_find(&plan->modules, &plan->names, method->versions.items,
                                           method->versions.count, &method->instances);
        unnamed += method->has_recorded_instances ? missed : 0;
        if (unnamed > 0 && !example)
            example = method->function->name;
        must_derive |= lacks_instances(method);
    }
    if (must_derive && !pgo_derive_instances(&plan->modules, &plan->names, &plan->methods))
        message_send(options->on_warning,
                     "stopped deriving generic instantiations at %d; choose assemblies with "
                     "--assembly",
                     PGO_MAX_DERIVED_INSTANCES);
    warn_of_unnamed(plan, unnamed, example);
}

static void find_wide_counts(pgo_method *method)
{
    for (size_t i = 0; i < method->counts.count; i++)
        method->wide |= method->counts.items[i].count > INT32_MAX;
}

int pgo_plan_init(pgo_plan *plan, const profile *source, const pgo_options *options,
                  bp_error *error)
{
    *plan = (pgo_plan){0};
    int result = pgo_modules_init(&plan->modules, source, options, error);
    if (result < 0)
        return result;
    gather_methods(plan, source);
    if (plan->methods.count == 0)
        return bp_fail(error, -ENODATA, "no method of these assemblies was counted as run");
    bp_array_sort(&plan->methods, compare_heat);
    for (size_t i = 0; i < plan->methods.count; i++) {
        if ((result = check_method(&plan->methods.items[i], error)) < 0)
            return result;
    }
    plan->candidates = plan->methods.count;
    find_instances(plan, options);
    if (options->hot_percent > 0 && options->hot_percent < 100)
        keep_hottest(plan, options->hot_percent);
    if (options->edges)
        derive_edges(plan, options);
    for (size_t i = 0; i < plan->methods.count; i++)
        find_wide_counts(&plan->methods.items[i]);
    return 0;
}

void pgo_plan_summarize(const pgo_plan *plan, bool with_counts)
{
    const pgo_options *options = plan->modules.options;
    size_t entries = 0;
    size_t with_blocks = 0;
    size_t with_edges = 0;
    for (size_t i = 0; i < plan->methods.count; i++) {
        const pgo_method *method = &plan->methods.items[i];
        entries += method->instances.count;
        if (method->counts.count > 0)
            *(method->counts.items[0].is_edge ? &with_edges : &with_blocks) += 1;
    }
    bp_buffer line = {0};
    bp_buffer_printf(&line, "%zu of the %zu methods that ran", plan->methods.count,
                     plan->candidates);
    if (entries != plan->methods.count)
        bp_buffer_printf(&line, " (%zu entries with their instantiations)", entries);
    if (with_counts)
        bp_buffer_printf(&line, ": %zu with block counts, %zu with edge counts", with_blocks,
                         with_edges);
    if (plan->hottest_left_out)
        bp_buffer_printf(&line,
                         "; --hot left out %zu with %.2g%% of all executions, the hottest "
                         "being %.300s",
                         plan->candidates - plan->methods.count, plan->left_out_percent,
                         plan->hottest_left_out->name);
    message_send(options->on_summary, "%s", bp_buffer_text(&line));
    bp_buffer_fini(&line);
}

void pgo_plan_fini(pgo_plan *plan)
{
    for (size_t i = 0; i < plan->methods.count; i++)
        method_fini(&plan->methods.items[i]);
    bp_array_fini(&plan->methods);
    bp_intern_fini(&plan->names);
    pgo_modules_fini(&plan->modules);
}
