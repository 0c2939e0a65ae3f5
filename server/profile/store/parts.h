/* The parts that a store is made of. No part knows this: only the code that feeds them, and the
 * code that queries them. */
#ifndef SERVER_PROFILE_STORE_PARTS_H
#define SERVER_PROFILE_STORE_PARTS_H

#include "server/profile/store/allowance.h"
#include "server/profile/store/amounts.h"
#include "server/profile/store/counts.h"
#include "server/profile/store/digests.h"
#include "server/profile/store/dotnet_sources.h"
#include "server/profile/store/facts.h"
#include "server/profile/store/forgetting.h"
#include "server/profile/store/gauges.h"
#include "server/profile/store/il_maps.h"
#include "server/profile/store/instrumentation.h"
#include "server/profile/store/spans.h"

struct profile_store {
    bp_event_stream *stream;
    bp_allocator record_allocator;
    allowance allowance;
    uint64_t packed_bytes;
    traced_process *process; /* of the event in hand */
    bp_map pause_starts;     /* by thread, of a pause that has not ended */

    trace_facts facts;
    process_table table;
    description_table descriptions;
    forgetting forgetting;
    method_names names;
    il_maps il_maps;
    dotnet_sources sources;
    instrumentation_data instrumentation;
    count_table counts;
    row_table rows;
    digest_table digests;
    sample_timeline timeline;
    amount_decoders amounts;
    span_table frames;
    span_table pauses;
    gauge_table gauges;
    replay_position tasks_position; /* how much of the history the tasks' times hold */

    /* Of the latest query, for replays. */
    query_scope scope;
    profile_indexes row_stacks; /* each row's stack, or PROFILE_NONE */
};

#endif
